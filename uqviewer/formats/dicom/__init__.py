"""DICOM images: from headers to stacks of slices to voxels."""
