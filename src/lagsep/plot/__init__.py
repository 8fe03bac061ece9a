"""Pictures of a separation, on Matplotlib."""
