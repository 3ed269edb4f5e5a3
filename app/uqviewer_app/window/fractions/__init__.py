"""What the window knows of the patient's other fractions: the prior, second images, the course."""
