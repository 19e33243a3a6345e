# S2Net with Swin-B and its published settings, for Matterport3D on GPUs.
task: depth
model:
  name: s2net
  encoder: swin_base_patch4_window7_224.ms_in22k
  pretrained: true
  drop_path: 0.5
  height: 512
  resize: cubic
  width: 256
losses: {rmsle: 1}
steps: 293700 # 300 epochs of 979 steps
batch_size: 8
lr_batch_size: 1
workers: 4
optim:
  name: adamw
  lr: 3.75e-5
  weight_decay: 0.05
  clip: 5
  groups: [{match: "encoder.*", lr_scale: 1}]
  schedule: {kind: step, warmup: 4895, warmup_from: 0.2, every: 2937, gamma: 0.9, floor: 6.667e-5}
best: abs_rel
validate_every: 979
checkpoint_every: 979
log_every: 100
