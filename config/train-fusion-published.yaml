# Global-local fusion with two branches of PTv3's default size, 46 M parameters each, for a GPU with much memory.
extends: train-fusion.yaml
output: ../runs/fusion-published.safetensors
steps: 40000
voxels_per_step: 200000
crop_voxels: 100000  # whole scenes
optimiser: adam
learning_rate: 0.003

network:
  voxel_m: 0.125  # the paper gives only the whole-scene branch's, which is this times the stride
  scene_stride: 2
  scene_voxels: 8000000
  sphere_voxels: 120000
  widths: [32, 64, 128, 256, 512]
  blocks: [2, 2, 2, 6, 2]
  up_widths: [64, 64, 128, 256]
  up_blocks: [2, 2, 2, 2]
  patch_voxels: [1024, 1024, 1024, 1024, 1024]
  head_width: 16
  mlp_ratio: 4
  depthwise: false
