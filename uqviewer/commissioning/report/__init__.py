"""Tables and plots of an Evaluation, as CSV files and one HTML page."""
