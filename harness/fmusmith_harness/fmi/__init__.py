"""Single FMUs, ours and a vendor's alike: their descriptions, their instances and their inspection."""
