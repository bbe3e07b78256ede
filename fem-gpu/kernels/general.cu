// A pass on any hexahedral mesh: gather, sum factorisation, atomic scatter-add, and the update.
//
// A block takes CELLS cells, with a thread for each line of a cell. It updates the nodes inside them itself, and adds
// to the sums of the nodes between cells, which a second kernel updates.

constexpr int LINES = CELLS * N * N, THREADS = (LINES + 31) / 32 * 32, INSIDE = (P - 1) * (P - 1) * (P - 1), RING = 4 * P * (P - 1);

// One value for each input.
struct alignas(INPUTS == 2 ? 2 * sizeof(Real) : sizeof(Real)) Values {
  Real of[INPUTS];
};

struct Sweep {
  const Block* blocks;
  const Real* geometry;
  Real* sums;  // zero between passes
  unsigned cells, first_between, between, pitch;
  unsigned start;  // if PARTED, the first cell of a launch, which ends before `cells`
};

// The paddings keep the lines along x and along y free of bank conflicts.
constexpr int ROW = N | 1, PLANE = (LINES - N + 31) / 32 * 32 + N;

struct Shared {
  Values x[N][CELLS * N * ROW], y[N][PLANE];
  // The sums between each cell's bottom and top: those inside the cells, then those around them, with their nodes.
  Values middle[CELLS * (INSIDE + RING) + 1];
  unsigned around[CELLS * RING + 1];
};

// Two floats can be added by one instruction. Otherwise each input's sums lie together, which touches fewer sectors.
constexpr bool PAIRED = __CUDA_ARCH__ >= 900 && sizeof(Values) == 8 && INPUTS == 2;

INLINE Real* sum_at(const Sweep& sweep, unsigned index, int c) {
  return PAIRED ? ((Values*)sweep.sums)[index].of + c : sweep.sums + (size_t)c * sweep.pitch + index;
}

INLINE void add(const Sweep& sweep, unsigned node, Values values) {
  const unsigned index = node - sweep.first_between;
  if constexpr (PAIRED) {
    asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" ::"l"(sum_at(sweep, index, 0)), "f"(float(values.of[0])), "f"(float(values.of[INPUTS - 1])));
  } else {
    UNROLL for (int c = 0; c < INPUTS; c++) atomicAdd(sum_at(sweep, index, c), values.of[c]);
  }
}

template <bool TRANSPOSE, int STRIDE> INLINE void differentiate(Values* at) {
  Values line[N];
  UNROLL for (int m = 0; m < N; m++) line[m] = at[m * STRIDE];
  UNROLL for (int c = 0; c < INPUTS; c++) {
    Real u[N];
    UNROLL for (int m = 0; m < N; m++) u[m] = line[m].of[c];
    product<true>(TRANSPOSE ? TRANSPOSED : DERIVATIVE, u, u);
    UNROLL for (int m = 0; m < N; m++) line[m].of[c] = u[m];
  }
  UNROLL for (int m = 0; m < N; m++) at[m * STRIDE] = line[m];
}

// What the update of a node reads.
struct Node {
  Loaded loaded;
  Values inputs;

  INLINE void read(const Pass& pass, unsigned node) {
    loaded = load(pass, node);
    UNROLL for (int c = 0; c < INPUTS; c++) inputs.of[c] = __ldg(input(pass, c) + node);
  }
};

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
run(const __grid_constant__ Pass pass, const __grid_constant__ Sweep sweep) {
  extern __shared__ uint4 memory[];
  Shared& shared = *(Shared*)memory;
  // Threads without a line of their own gather the last one again.
  const bool busy = threadIdx.x < LINES;
  const unsigned t = min(threadIdx.x, LINES - 1), i = t % N, j = t / N % N, slot = t / (N * N), first = (PARTED ? sweep.start : 0) + blockIdx.x * CELLS;
  const unsigned cells = min(CELLS, sweep.cells - first), in_x = t / N * ROW + i;
  const size_t cell = first + min(slot, cells - 1);
  Values *x_line = &shared.x[0][0] + t * ROW, *y_line = &shared.y[j][slot * N * N + i];

  unsigned nodes[N];
  Values z[N];
  column_nodes(sweep.blocks + 27 * cell, i, j, nodes);
  UNROLL for (int k = 0; k < N; k++) {
    UNROLL for (int c = 0; c < INPUTS; c++) z[k].of[c] = __ldg(input(pass, c) + nodes[k]);
  }
  const Metric metric(sweep.geometry, cell, i, j);
  constexpr int SECTOR = 32 / sizeof(Real), ROUNDS = (CELLS * INSIDE + THREADS - 1) / THREADS;
  if (threadIdx.x * SECTOR < cells * INSIDE) prefetch_loads(pass, first * INSIDE + threadIdx.x * SECTOR);
  UNROLL for (int k = 0; k < N; k++) shared.x[k][in_x] = shared.y[k][t] = z[k];
  differentiate<false, 1>(z);
  __syncthreads();
  if (busy) differentiate<false, 1>(x_line), differentiate<false, N>(y_line);
  __syncthreads();
  UNROLL for (int k = 0; k < N; k++) {
    if (!busy) break;
    Values x = shared.x[k][in_x], y = shared.y[k][t];
    Vector slopes[INPUTS];
    UNROLL for (int c = 0; c < INPUTS; c++) slopes[c] = {x.of[c], y.of[c], z[k].of[c]};
    metric.apply(k, slopes);
    UNROLL for (int c = 0; c < INPUTS; c++) x.of[c] = slopes[c].x, y.of[c] = slopes[c].y, z[k].of[c] = slopes[c].z;
    shared.x[k][in_x] = x, shared.y[k][t] = y;
  }
  differentiate<true, 1>(z);
  __syncthreads();
  if (busy) differentiate<true, 1>(x_line), differentiate<true, N>(y_line);
  __syncthreads();

  // The nodes inside the cells lie in a row in memory, and threads take them in that order.
  Node inside[ROUNDS + 1];
  UNROLL for (int r = 0; r < ROUNDS; r++) {
    if (threadIdx.x + r * THREADS < cells * INSIDE) inside[r].read(pass, first * INSIDE + threadIdx.x + r * THREADS);
  }
  if (threadIdx.x < cells * N * N) {
    UNROLL for (int k = 0; k < N; k++) {
      const Values x = shared.x[k][in_x], y = shared.y[k][t];
      UNROLL for (int c = 0; c < INPUTS; c++) z[k].of[c] += x.of[c] + y.of[c];
    }
    add(sweep, nodes[0], z[0]), add(sweep, nodes[P], z[P]);
    // The sums on a cell's sides change threads too, so that one instruction adds a whole face. Sent from here, a row
    // at a time, they would need twice the requests to the second-level cache, which limit this kernel.
    const bool inner = i - 1 < P - 1 && j - 1 < P - 1;
    const unsigned column = slot * RING + (i >= j ? i + j : 4 * P - i - j) * (P - 1);
    Values* to = shared.middle + (inner ? nodes[1] - first * INSIDE : CELLS * INSIDE + column);
    UNROLL for (int k = 1; k < P; k++) {
      to[(k - 1) * (inner ? (P - 1) * (P - 1) : 1)] = z[k];
      if (!inner) shared.around[column + k - 1] = nodes[k];
    }
  }
  __syncthreads();
  UNROLL for (int start = 0; start < CELLS * RING; start += THREADS) {
    const unsigned index = start + threadIdx.x;
    if (index < cells * RING) add(sweep, shared.around[index], shared.middle[CELLS * INSIDE + index]);
  }
  UNROLL for (int r = 0; r < ROUNDS; r++) {
    const unsigned index = threadIdx.x + r * THREADS;
    if (index >= cells * INSIDE) return;
    update(pass, first * INSIDE + index, nullptr, inside[r].loaded, inside[r].inputs.of, shared.middle[index].of, nullptr);
  }
}

// Updates the nodes between cells, and clears their sums. It goes backwards, from those that are still in the cache.
extern "C" __global__ void finish(const __grid_constant__ Pass pass, const __grid_constant__ Sweep sweep) {
  const unsigned index = (gridDim.x - 1 - blockIdx.x) * blockDim.x + threadIdx.x;
  if (index >= sweep.between) return;
  Node node;
  Values sums;
  node.read(pass, sweep.first_between + index);
  UNROLL for (int c = 0; c < INPUTS; c++) sums.of[c] = *sum_at(sweep, index, c);
  update(pass, sweep.first_between + index, nullptr, node.loaded, node.inputs.of, sums.of, nullptr);
  UNROLL for (int c = 0; c < INPUTS; c++) *sum_at(sweep, index, c) = 0;
}

// Copies one input's sums at a mailbox's nodes into it, or adds its values to them. A node may come more than once.
extern "C" __global__ void carry(const __grid_constant__ Mail mail, const __grid_constant__ Sweep sweep, int input, int unpack) {
  const size_t index = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
  if (!PARTED || index >= mail.count) return;
  const unsigned place = mail.nodes[index] - sweep.first_between;
  if (place >= sweep.between) return;
  if (unpack) atomicAdd(sum_at(sweep, place, input), mail.box[index]);
  else mail.box[index] = *sum_at(sweep, place, input);
}
