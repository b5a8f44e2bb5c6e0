# The run behind the shipped fusion weights (docs/training.md).
extends: train-data.yaml
output: ../runs/fusion.safetensors
model: fusion
steps: 1800
voxels_per_step: 6000  # for each branch
crop_voxels: 2500
learning_rate: 0.004
class_weights: {wire: 2.0, tower: 2.0, insulator: 3.0, jumper: 3.0, spacer: 3.0}
validation_scenes: 12

# It is for surveys, and only simulated lines have fine labels.
simulated:
  pasted: {share: 20, scenes: 300}
  towers: {share: 32, scenes: 800}
  aerial: {share: 12, scenes: 250}
  flights: {share: 8, scenes: 400}
