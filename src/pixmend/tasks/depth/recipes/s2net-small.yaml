# A small S2Net that learns rendered rooms in a few minutes on a CPU.
task: depth
model: {name: s2net, encoder: resnet18.a1_in1k, pretrained: true, height: 96, width: 32, nside: 8}
data:
  augment: {roll: 1, jitter: 0.2}
losses: {log: 1}
steps: 600
batch_size: 8
precision: auto
optim:
  name: muon
  lr: 4e-3
  momentum: 0.95
  nesterov: true
  clip: 1
  schedule: {kind: linear, warmup: 30}
validate_every: 300
checkpoint_every: 300
