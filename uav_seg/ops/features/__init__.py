"""What the networks are told of each voxel."""
