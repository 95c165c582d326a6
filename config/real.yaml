# The simplicity study on real images, sized for a CPU. docs/results/simplicity.md shows its results.
simplicity:
  experiments: []
  real_data:
    imagenette:
      rows: 1000
      backbone: microsoft/resnet-50
      image_noise: [0.1, 0.2, 0.4]
    mnist_cifar:
      rows: 1000
      backbone: {name: microsoft/resnet-50, image_size: 64, crop: false}
      image_noise: [0.1, 0.2, 0.4]
      shuffled: true
