# JCD with its published settings, for BS-RSCD or Fastec-RS on GPUs.
task: unroll
model: {name: jcd, width: 32, blocks: 3, dense_blocks: 5, groups: 8}
data: {patch: 256, augment: false}
losses: {charbonnier_colour: 10, perceptual: 1, variation: 0.1}
perceptual: {network: vgg19.tv_in1k, raw_bgr: true}
# Published as 400 epochs of (frames - 2 * sequences) samples; this is for 50 sequences of 50 frames.
steps: 120000
batch_size: 8
seed: 39
workers: 4
optim:
  name: adam
  lr: 3e-4
  clip: 20
  schedule: {kind: cosine, floor: 3.3333e-5} # ends at 1e-8
best: loss
validate_every: 300
checkpoint_every: 300
log_every: 100
