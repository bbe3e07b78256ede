// A pass on any hexahedral mesh: gather, sum factorisation, atomic scatter-add, and the update.
//
// A block takes CELLS cells, with a thread for each line of a cell. Nodes are numbered by the last cell that touches
// them, so a growing prefix of them has its whole sums. Each block also updates a share of the prefix that was
// complete LAG groups of blocks before its own. The update, which waits on memory, then overlaps the sums, which
// wait on arithmetic, and finds much of what it needs still in the cache.

constexpr int LINES = CELLS * N * N, THREADS = (LINES + 31) / 32 * 32, PITCH = N | 1;

// One value for each input.
struct alignas(INPUTS == 2 ? 2 * sizeof(Real) : sizeof(Real)) Values {
  Real of[INPUTS];
};

struct Sweep {
  const Block* blocks;
  const Real* geometry;    // see `Operator::geometry` on the host
  Values* sums;            // zero between passes
  const unsigned* ranges;  // where the nodes that each group updates begin
  unsigned* finished;      // how many blocks of each group have added their sums
  unsigned cells;
};

struct Shared {
  Values x[N][LINES / N * PITCH], y[N][LINES / N * PITCH];
};

template <bool TRANSPOSE> INLINE void differentiate(const Values* in, Values* out) {
  Values line[N];
  UNROLL for (int m = 0; m < N; m++) line[m] = in[m];
  UNROLL for (int c = 0; c < INPUTS; c++) {
    Real u[N];
    UNROLL for (int m = 0; m < N; m++) u[m] = line[m].of[c];
    product<true>(TRANSPOSE ? TRANSPOSED : DERIVATIVE, u, u);
    UNROLL for (int m = 0; m < N; m++) line[m].of[c] = u[m];
  }
  UNROLL for (int m = 0; m < N; m++) out[m] = line[m];
}

struct Vector {
  Real x, y, z;
};
INLINE Vector along(Vector a, Real s, Vector b) { return {a.x + s * b.x, a.y + s * b.y, a.z + s * b.z}; }
INLINE Vector cross(Vector a, Vector b) { return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x}; }
INLINE Real dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

// The determinant is positive and near 1, so none of the special cases of a full division can arise.
INLINE float reciprocal(float x) { return __frcp_rn(x); }
INLINE double reciprocal(double x) {
  double guess;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(x));
  const double error = 1 - x * guess;
  return guess + guess * (error + error * error);
}

// Turns slopes into fluxes along the column (i, j) of a cell.
#if TRILINEAR
struct Metric {
  Vector a0, a1, b0, b1, c;  // up the column, the Jacobian's first two axes are linear and its third is constant
  Real scale;

  INLINE Metric(const Real* geometry, size_t cell, int i, int j) {
    constexpr int WIDE = 16 / sizeof(Real);
    union {
      uint4 words[24 / WIDE];
      Real values[24];
    } cache;
    UNROLL for (int w = 0; w < (22 + WIDE - 1) / WIDE; w++) cache.words[w] = __ldg((const uint4*)(geometry + 24 * cell) + w);
    const auto term = [&](int s) { return Vector{cache.values[3 * s - 3], cache.values[3 * s - 2], cache.values[3 * s - 1]}; };
    const Real xi = __ldg(POINTS + i), eta = __ldg(POINTS + j);
    a0 = along(term(1), eta, term(3)), a1 = along(term(5), eta, term(7));
    b0 = along(term(2), xi, term(3)), b1 = along(term(6), xi, term(7));
    c = along(along(term(4), eta, term(6)), xi, a1);
    scale = cache.values[21] * __ldg(WEIGHTS + i) * __ldg(WEIGHTS + j);
  }

  INLINE void apply(int k, Values& x, Values& y, Values& z) const {
    const Vector a = along(a0, POINTS[k], a1), b = along(b0, POINTS[k], b1), rows[3] = {cross(b, c), cross(c, a), cross(a, b)};
    const Real weight = scale * WEIGHTS[k] * reciprocal(dot(rows[2], c));
    UNROLL for (int n = 0; n < INPUTS; n++) {
      const Vector slope = {weight * x.of[n], weight * y.of[n], weight * z.of[n]};
      const Vector gradient = {dot({rows[0].x, rows[1].x, rows[2].x}, slope), dot({rows[0].y, rows[1].y, rows[2].y}, slope),
                               dot({rows[0].z, rows[1].z, rows[2].z}, slope)};
      x.of[n] = dot(rows[0], gradient), y.of[n] = dot(rows[1], gradient), z.of[n] = dot(rows[2], gradient);
    }
  }
};
#else
struct Metric {
  const Real* entries;

  INLINE Metric(const Real* geometry, size_t cell, int i, int j) : entries(geometry + cell * 6 * N * N * N + j * N + i) {}

  INLINE void apply(int k, Values& x, Values& y, Values& z) const {
    Real g[6];
    UNROLL for (int e = 0; e < 6; e++) g[e] = __ldcs(entries + (e * N + k) * N * N);
    UNROLL for (int n = 0; n < INPUTS; n++) {
      const Vector slope = {x.of[n], y.of[n], z.of[n]};
      x.of[n] = dot({g[0], g[1], g[2]}, slope), y.of[n] = dot({g[1], g[3], g[4]}, slope), z.of[n] = dot({g[2], g[4], g[5]}, slope);
    }
  }
};
#endif

INLINE void add(Values* to, Values values) {
#if __CUDA_ARCH__ >= 900
  if constexpr (INPUTS == 2 && sizeof(Real) == 4) {
    asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" ::"l"(to), "f"(float(values.of[0])), "f"(float(values.of[INPUTS - 1])) : "memory");
    return;
  }
#endif
  UNROLL for (int c = 0; c < INPUTS; c++) atomicAdd(to->of + c, values.of[c]);
}

// Adds the stiffness of this block's cells to the sums.
INLINE void sum_cells(const Pass& pass, const Sweep& sweep) {
  extern __shared__ uint4 memory[];
  Shared& shared = *(Shared*)memory;
  // Threads without a line of their own repeat the last one, and store nothing.
  const int t = min(threadIdx.x, LINES - 1), i = t % N, j = t / N % N, slot = t / (N * N);
  const bool busy = threadIdx.x < LINES, real = busy && blockIdx.x * CELLS + slot < sweep.cells;
  const size_t cell = min(blockIdx.x * CELLS + slot, sweep.cells - 1);
  const int in_x = (slot * N + j) * PITCH + i, in_y = (slot * N + i) * PITCH + j;
  Values *x_line = &shared.x[0][0] + t * PITCH, *y_line = &shared.y[0][0] + t * PITCH;

  unsigned nodes[N];
  Values z[N];
  column_nodes(sweep.blocks + 27 * cell, i, j, nodes);
  UNROLL for (int k = 0; k < N; k++) {
    UNROLL for (int c = 0; c < INPUTS; c++) z[k].of[c] = __ldg(input(pass, c) + nodes[k]);
  }
  const Metric metric(sweep.geometry, cell, i, j);
  if (busy) {
    UNROLL for (int k = 0; k < N; k++) shared.x[k][in_x] = shared.y[k][in_y] = z[k];
  }
  differentiate<false>(z, z);
  __syncthreads();
  if (busy) differentiate<false>(x_line, x_line), differentiate<false>(y_line, y_line);
  __syncthreads();
  if (busy) {
    UNROLL for (int k = 0; k < N; k++) {
      Values x = shared.x[k][in_x], y = shared.y[k][in_y];
      metric.apply(k, x, y, z[k]);
      shared.x[k][in_x] = x, shared.y[k][in_y] = y;
    }
  }
  differentiate<true>(z, z);
  __syncthreads();
  if (busy) differentiate<true>(x_line, x_line), differentiate<true>(y_line, y_line);
  __syncthreads();
  if (real) {
    UNROLL for (int k = 0; k < N; k++) {
      const Values x = shared.x[k][in_x], y = shared.y[k][in_y];
      UNROLL for (int c = 0; c < INPUTS; c++) z[k].of[c] += x.of[c] + y.of[c];
      add(sweep.sums + nodes[k], z[k]);
    }
  }
}

// Updates the nodes from `first` up to `end`, and clears their sums.
INLINE void finish_nodes(const Pass& pass, const Sweep& sweep, unsigned first, unsigned end) {
  constexpr int EACH = FINISH;
  for (first += threadIdx.x; first < end; first += EACH * THREADS) {
    Loaded loaded[EACH];
    Values sums[EACH], inputs[EACH];
    UNROLL for (int n = 0; n < EACH; n++) {
      const unsigned node = first + n * THREADS;
      if (node >= end) break;
      loaded[n] = load(pass, node);
      UNROLL for (int c = 0; c < INPUTS; c++) sums[n].of[c] = __ldcg(sweep.sums[node].of + c), inputs[n].of[c] = __ldg(input(pass, c) + node);
    }
    UNROLL for (int n = 0; n < EACH; n++) {
      const unsigned node = first + n * THREADS;
      if (node >= end) break;
      update(pass, node, nullptr, loaded[n], inputs[n].of, sums[n].of, nullptr);
      sweep.sums[node] = {};
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
run(const __grid_constant__ Pass pass, const __grid_constant__ Sweep sweep) {
#if MODE == 0
  const int group = blockIdx.x / GROUP, groups = (sweep.cells + CELLS * GROUP - 1) / (CELLS * GROUP);
  const unsigned begin = __ldg(sweep.ranges + group), end = __ldg(sweep.ranges + group + 1);
  const unsigned share = (end - begin + 32 * GROUP - 1) / (32 * GROUP) * 32, first = min(begin + blockIdx.x % GROUP * share, end);
  const unsigned last = min(first + share, end);
  if (PREFETCH) {
    for (unsigned node = first + threadIdx.x * (32 / sizeof(Real)); node < last; node += THREADS * 32 / sizeof(Real)) prefetch_loads(pass, node);
  }
  // A block reports only after it has seen the LAG groups before its own lag report. So these stand for all earlier
  // ones. Blocks start in order, so those that it waits for are running or done.
  const int awaited = group - LAG - (int)threadIdx.x;
  const bool waits = threadIdx.x < LAG && awaited >= 0 && awaited < groups;
  const auto reported = [&] { return *(volatile unsigned*)(sweep.finished + awaited) == GROUP; };
  const bool ready = !waits || reported();
  if (blockIdx.x * CELLS < sweep.cells) sum_cells(pass, sweep);
  if (!ready) {
    while (!reported()) __nanosleep(100);
  }
  __syncthreads();
  if (threadIdx.x == THREADS - 1) asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(sweep.finished + group) : "memory");
  finish_nodes(pass, sweep, first, last);
#else
  sum_cells(pass, sweep);
#endif
}

extern "C" __global__ void __launch_bounds__(THREADS)
finish(const __grid_constant__ Pass pass, const __grid_constant__ Sweep sweep, unsigned nodes) {
  finish_nodes(pass, sweep, blockIdx.x * THREADS * FINISH, min((blockIdx.x + 1) * THREADS * FINISH, nodes));
}
