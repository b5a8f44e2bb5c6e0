# The run behind the shipped `empower` weights. docs/design.md says how this differs from the published size.
extends: train-data.yaml
output: ../runs/empower.safetensors
model: empower
network:
  voxel_m: 0.5
  descriptor_levels: 5
  elevation_widths: [32]
  elevation_dropout: 0
  widths: [64, 64, 64]
  strides: [4, 4, 4, 4]
  level_widths: [128, 128, 128, 128]
steps: 5000
voxels_per_step: 12000
crop_voxels: 3500
learning_rate: 0.004
validation_scenes: 8
