"""Second-order blind source separation."""
