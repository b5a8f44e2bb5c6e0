# The data behind all shipped weights (docs/training.md). UAV_SEG_DATA names the folder of real data.
surveys:
  - files:
      - $UAV_SEG_DATA/train/fr_0689_*.laz
      - $UAV_SEG_DATA/train/fr_[bcfh]*.laz
    share: 17
    classes:
      1: [other, building]  # unclassified: cars and fences, but also eaves and sheds
      3: [ground, vegetation]  # under 0.5 m, so it shares voxels with the ground
  - files: $UAV_SEG_DATA/train/fr_sparse_*.laz
    share: 5
    classes:
      1: [other, wire, tower, insulator]
      3: [ground, vegetation]
  - files: [$UAV_SEG_DATA/train/nl_amsterdam_*.laz, $UAV_SEG_DATA/train/nl_delft_*.laz]
    share: 9
  - files: $UAV_SEG_DATA/train/nl_line_*.laz
    share: 5
    insulators: tower
  - files: $UAV_SEG_DATA/train/us_forest.laz
    share: 2

simulated:
  pasted: {share: 15, scenes: 800}
  towers: {share: 15, scenes: 800}
  aerial: {share: 13, scenes: 800}
  flights: {share: 25, scenes: 700}
  streets: {share: 4, scenes: 200}

validation:
  - $UAV_SEG_DATA/train/fr_sparse_0299_6802.laz
  - $UAV_SEG_DATA/train/nl_amsterdam_2463_9714.laz
