# Every study at full size, laid over config.yaml. docs/papers.md names the target of each figure
# and table. Values marked "paper" are stated in the paper, its public reviews or its authors' code.
# All others are ours, and so are the resources, which are estimates.

simplicity:
  sgd: {momentum: 0.9}                       # paper
  real_data:                                 # paper: these five sets
    imagenette: &photos
      backbone: &resnet
        name: microsoft/resnet-50            # paper: a frozen ResNet-50. These weights are our choice.
        shards: 2
        batch_size: 64
        resources: {gpu: 1, threads: 4, mem_mb: 8000, runtime: 120}
      rich: {width: 100, learning_rate: 1, weight_decay: 1.0e-4, steps: 20000}
      lazy: {width: 100, learning_rate: 0.01, weight_decay: 0, steps: 20000}
      max_rank: 40
      # The paper's reviews disagree on whether its noise is on the features or on the images.
      feature_noise: [1, 2, 3, 4, 6, 8]
      image_noise: [0.05, 0.1, 0.2, 0.3, 0.4, 0.6]
      resources: {gpu: 1, mem_mb: 8000, runtime: 240}
    b_imagenette: *photos
    waterbirds: *photos
    mnist_cifar:
      <<: *photos
      # A centre crop would cut the digit and the photo.
      backbone: {<<: *resnet, crop: false}
      shuffled: true
    imagenet:
      <<: *photos
      backbone:
        <<: *resnet
        shards: 32
        resources: {gpu: 1, threads: 8, mem_mb: 8000, runtime: 240}
      # A rich network's step grows with its width, and its decay shrinks.
      rich: {width: 2000, learning_rate: 20, weight_decay: 5.0e-6, steps: 100000}
      lazy: {width: 2000, learning_rate: 0.01, weight_decay: 0, steps: 100000}
      max_rank: 1000
      resources: {gpu: 1, threads: 4, mem_mb: 32000, runtime: 2880}

sensing:
  dimension: 100
  by_heterogeneity: {heterogeneities: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 18, 20, 22]}
  small_batch:
    dimension: 30                            # paper, for batches of 20
    rank: 5                                  # paper, for batches of 20
    batch_sizes: [20, 80]                    # paper
    learning_rates: [0.01, 0.05, 0.1]        # paper, for batches of 80

# The paper's sizes, step sizes and noise levels are unknown to us.
sharpness:
  samples: 20
  dimension: 50
  width: 20
  learning_rate: 0.005
  noise: 3
  radius: 0.15
  steps: 1000000
  time_scale: {learning_rates: [0.00125, 0.0025, 0.005, 0.01], noise: 3, radii: [0.1, 0.2], flow_time: 40}
  unequal: {learning_rate: 0.002}
  weight_decay: {learning_rate: 0.005, steps: 2000000}
  stability: {learning_rate: 0.005, steps: 2000000}

# config.yaml already has the paper's sizes and steps, and marks them. These sweeps are finer.
momentum:
  rescaled_data: {scales: [0.0005, 0.001, 0.003, 0.01, 0.02, 0.05, 0.1]}
  biased_scale: {scales: [0.000003, 0.00001, 0.00003, 0.000046, 0.0001, 0.0003]}
  biased_start: {biases: [0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 1]}
