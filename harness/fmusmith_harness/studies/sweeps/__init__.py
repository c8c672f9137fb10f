"""Many runs of one scenario, on all cores or on a cluster."""
