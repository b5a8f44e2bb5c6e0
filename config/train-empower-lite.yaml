# The second of the two runs behind the shipped empower-lite weights; train.yaml is the first.
extends: train.yaml
output: ../runs/empower-lite.safetensors
start_from: ../runs/empower-lite-first.safetensors
trust_labels: true
steps: 9000
learning_rate: 0.0025
seed: 1
