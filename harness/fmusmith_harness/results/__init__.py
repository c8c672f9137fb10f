"""What a run leaves: its signals, its verdicts, its files and its report."""
