"""Starting a fraction from the contours that were approved on an earlier scan: the prior."""
