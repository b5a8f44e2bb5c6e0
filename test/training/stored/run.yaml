version: 1
output: run.safetensors
simulated: {towers: {share: 2, scenes: 1}}
model: empower-lite
network: {voxel_m: 0.5, classes: standard, widths: [8, 8], blocks: [1, 1]}
steps: 4
voxels_per_step: 500
crop_voxels: 500
validation: []
validation_scenes: 0
validate_every: 2
teacher_share: 0.5
optimiser: muon
learning_rate: 0.01
class_weights: {wire: 3}
seed: 7
