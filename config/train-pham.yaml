# The run behind the shipped `pham` weights. docs/design.md says how this differs from the published size.
extends: train-data.yaml
output: ../runs/pham.safetensors
model: pham
network:
  descriptor_levels: 5
  neighbours: 16
  radius: 3
  stem_width: 48
  widths: [64, 96, 128, 192]
  layers: 2
  up_widths: [48, 64, 96, 128]
optimiser: nag
steps: 5500
voxels_per_step: 12000
crop_voxels: 3500
learning_rate: 0.2
validation_scenes: 8
