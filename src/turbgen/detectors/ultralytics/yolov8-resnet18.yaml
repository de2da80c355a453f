# YOLOv8n's neck and head on the first three stages of an ImageNet ResNet-18: the detector that
# learns most in minutes on a CPU. The fourth stage would cost a quarter more and see little of
# objects 20 pixels tall; the first is fed to the neck because it places their edges.
nc: 80
backbone:
  - [-1, 1, nn.BatchNorm2d, []] # 0: holds ImageNet's mean and variance
  - [-1, 1, TorchVision, [256, resnet18, null, True, 3, True]]
head:
  - [1, 1, Index, [64, 5]] # 2: stride 4
  - [-1, 1, Conv, [32, 3, 2]]
  - [1, 1, Index, [128, 6]] # 4: stride 8
  - [1, 1, Index, [256, 7]] # 5: stride 16
  - [-1, 1, Conv, [96, 1, 1]]
  - [-1, 1, Conv, [128, 3, 2]]
  - [-1, 1, SPPF, [128, 5]] # 8: stride 32

  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 6], 1, Concat, [1]]
  - [-1, 1, C2f, [96]] # 11
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 4, 3], 1, Concat, [1]]
  - [-1, 1, C2f, [64]] # 14

  - [-1, 1, Conv, [64, 3, 2]]
  - [[-1, 11], 1, Concat, [1]]
  - [-1, 1, C2f, [96]] # 17
  - [-1, 1, Conv, [96, 3, 2]]
  - [[-1, 8], 1, Concat, [1]]
  - [-1, 1, C2f, [128]] # 20

  - [[14, 17, 20], 1, Detect, [nc]]
