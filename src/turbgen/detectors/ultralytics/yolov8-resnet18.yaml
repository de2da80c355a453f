# A narrow YOLOv8 head on the first three stages of ResNet-18, for objects about 20 pixels tall.
# It detects at strides 4, 8 and 16. The fourth stage, at 32, would see little of such objects.
nc: 80
reg_max: 8 # half the usual cost; a box reaches up to 7 strides from its cell
backbone:
  - [-1, 1, nn.BatchNorm2d, []] # 0: holds ImageNet's mean and variance
  - [-1, 1, TorchVision, [256, resnet18, null, True, 3, True]]
head:
  - [1, 1, Index, [64, 5]] # 2: stride 4
  - [1, 1, Index, [128, 6]] # 3: stride 8
  - [1, 1, Index, [256, 7]] # 4: stride 16
  - [-1, 1, Conv, [96, 1, 1]]
  - [-1, 1, Conv, [96, 3, 1]] # 6

  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 3], 1, Concat, [1]]
  - [-1, 1, Conv, [64, 1, 1]]
  - [-1, 1, Conv, [64, 3, 1]] # 10

  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 2], 1, Concat, [1]]
  - [-1, 1, Conv, [32, 1, 1]] # 13

  - [[13, 10, 6], 1, Detect, [nc]]
