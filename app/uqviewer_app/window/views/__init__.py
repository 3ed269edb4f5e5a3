"""The three views of the scan, and what is drawn over them."""
