# Laid over config/paper.yaml and config/smoke.yaml, to build each target of docs/papers.md quickly.
seeds: [0]
simplicity:
  real_data:
    imagenette: &small
      backbone: {shards: 2}
      rich: {width: 20, learning_rate: 1, steps: 40}
      lazy: {width: 20, steps: 40}
      max_rank: 3
      feature_noise: [4]
      image_noise: [0.2]
    b_imagenette: *small
    waterbirds: *small
    mnist_cifar: *small
    imagenet: *small
sharpness: {samples: 5, dimension: 10, width: 6}
