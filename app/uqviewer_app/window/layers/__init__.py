"""What is drawn over the scan. Each layer gives any plane of itself, and knows no widget."""
