# A small S2Net that learns rendered rooms in a few minutes on a CPU.
task: depth
model: {name: s2net, encoder: test_resnet.r160_in1k, pretrained: true, height: 64, width: 64, nside: 8}
data:
  augment: {roll: 1, jitter: 0}
losses: {log: 1}
steps: 700
batch_size: 8
precision: auto
optim: {name: muon, lr: 6e-3, momentum: 0.9, nesterov: true, clip: 1, schedule: {kind: linear, warmup: 20}}
validate_every: 700
checkpoint_every: 350
