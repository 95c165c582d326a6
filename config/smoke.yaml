# Every experiment at a toy size, to check an installation. Its numbers and verdicts mean nothing.
seeds: [0, 1]
simplicity:
  snapshots: 3
  subspace: {pairs: 200, max_rank: 3, refine_steps: 3}
  corruptions: {gaussian: [4], impulse: [0.2], blur: [1]}
  ifm: {rows: 200, width: 20, learning_rate: 2, steps: 40}
  point_mass: {rows: 200, width: 20, steps: 40, other_margins: []}
  ntk: {dimensions: [100], margins: [1, 7]}
  slabs: {rows: 200, width: 20, learning_rate: 2, steps: 40}
  digits:
    rich: {width: 20, steps: 40, rank: 3}
    lazy: {width: 20, steps: 40, rank: 3}
    linear: {steps: 40, rank: 3}
  collage: {rows: 200, width: 20, steps: 40, members: 4}
  width: {widths: [10, 20]}
