// A pass on a box, where the operator is a sum of line operators: no dofmap, no geometry and no atomics.
//
// A block owns CX x CY cells and marches up through `layers` layers of them. A cell owns the nodes on its low faces,
// and the last nodes of each axis count as one more cell, of no weight. For each layer a thread works out one line of
// a cell along each axis: along z in its registers, and along x and y through shared memory.

constexpr int TX = CX * P, TY = CY * P, THREADS = TX * TY, PITCH = (TX + N) | 1;

// See `BoxAxis` on the host. `scale` starts with a zero for the cell below the box. All are padded with zeros.
struct Axis {
  const Real *scale, *along, *across;
};

struct Sweep {
  Axis x, y, z;
  unsigned nx, ny, nz, layers;
};

struct Shared {
  Real u[P][TY + N][PITCH];  // the tile, with a cell's width of nodes below it and one node above
  Real along_x[P][TY][TX | 1], along_y[P][TY][TX];
};

// The first P rows of the stiffness along the line of a cell that starts at `at`, with the share of the cell below.
template <int STRIDE, int OUT> INLINE void line(const Real* at, Real own, Real below, Real* result) {
  Real u[N], rows[N];
  UNROLL for (int m = 0; m < N; m++) u[m] = at[m * STRIDE];
  Real face = FACE[P] * u[0];
  UNROLL for (int m = 1; m < N; m++) face += FACE[P - m] * at[-m * STRIDE];
  product<false>(STIFFNESS, u, rows);
  result[0] = own * rows[0] + below * face;
  UNROLL for (int m = 1; m < P; m++) result[m * OUT] = own * rows[m];
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
run(const __grid_constant__ Pass pass, const __grid_constant__ Sweep sweep) {
  extern __shared__ double memory[];
  Shared& shared = *(Shared*)memory;
  const int t = threadIdx.x, tx = t % TX, ty = t / TX;
  const int tiles = (sweep.nx + TX - 1) / TX, tile_x = blockIdx.x % tiles, tile_y = blockIdx.x / tiles;
  const unsigned x = tile_x * TX + tx, y = tile_y * TY + ty, plane = sweep.nx * sweep.ny;
  const bool inside = x < sweep.nx && y < sweep.ny;
  // Reads beyond the box are moved onto its edge. Their weights are zero.
  const auto offset = [&](int dx, int dy) {
    return min(max(tile_y * TY + dy, 0), (int)sweep.ny - 1) * sweep.nx + min(max(tile_x * TX + dx, 0), (int)sweep.nx - 1);
  };
  const unsigned column = offset(tx, ty);

  // The columns of the halo that this thread fetches, and where they go.
  constexpr int HALO = N * (TX + TY), SHARE = (HALO + THREADS - 1) / THREADS;
  unsigned halo_from[SHARE], halo_to[SHARE];
  UNROLL for (int s = 0; s < SHARE; s++) {
    const int h = t + s * THREADS, side = h - N * TX;
    const int dx = side < 0 ? h % TX : side % N == P ? TX : side % N - P;
    const int dy = side >= 0 ? side / N : h / TX == P ? TY : h / TX - P;
    halo_from[s] = offset(dx, dy), halo_to[s] = (dy + P) * PITCH + dx + P;
  }

  // This thread's lines along x and along y.
  const int x_row = t % TY, x_plane = t / TY % P, x_cell = t / (TY * P), y_plane = ty % P, y_cell = ty / P;
  const Real *x_scale = sweep.x.scale + tile_x * CX + x_cell, *y_scale = sweep.y.scale + tile_y * CY + y_cell;
  const Real across_x = __ldg(sweep.x.across + x), across_y = __ldg(sweep.y.across + y);
  const Real of_x = __ldg(sweep.x.along + x) * across_y, of_y = __ldg(sweep.y.along + y) * across_x, of_z = across_x * across_y;

  const int last = (sweep.nz - 1) / P, begin = blockIdx.y * sweep.layers, end = min(begin + sweep.layers, last + 1);
  Real u[INPUTS][N], carry[INPUTS];
  UNROLL for (int c = 0; c < INPUTS; c++) {
    const Real* from = input(pass, c);
    u[c][P] = __ldg(from + (begin * P * plane + column));
    carry[c] = FACE[P] * u[c][P];
    UNROLL for (int m = 1; m < N; m++) carry[c] += FACE[P - m] * __ldg(from + (max(begin * P - m, 0) * plane + column));
    carry[c] *= __ldg(sweep.z.scale + begin);
  }

  for (int layer = begin; layer < end; layer++) {
    const unsigned bottom = layer * P * plane, step = layer < last ? plane : 0;
    Real applied[P][INPUTS];
    Loaded loaded[P];
    UNROLL for (int c = 0; c < INPUTS; c++) {
      const Real* from = input(pass, c);
      u[c][0] = u[c][P];
      UNROLL for (int k = 1; k < N; k++) u[c][k] = __ldg(from + (bottom + k * step + column));
      UNROLL for (int s = 0; s < SHARE; s++) {
        if (t + s * THREADS < HALO) {
          UNROLL for (int k = 0; k < P; k++) (&shared.u[k][0][0])[halo_to[s]] = __ldg(from + (bottom + k * step + halo_from[s]));
        }
      }
      if (c == INPUTS - 1 && LOADS == 0) {
        UNROLL for (int k = 0; k < P; k++) loaded[k] = load(pass, bottom + k * step + column);
      }
      if (PREFETCH && c == 0 && layer + 1 < min(end, last)) {
        // The threads of a row share out the planes of the next layer.
        const unsigned node = bottom + (P + tx % P) * plane + column;
        UNROLL for (int other = 0; other < INPUTS; other++) prefetch(input(pass, other) + (node + plane));
        prefetch_loads(pass, node);
      }
      UNROLL for (int k = 0; k < P; k++) shared.u[k][ty + P][tx + P] = u[c][k];
      __syncthreads();
      line<1, 1>(&shared.u[x_plane][x_row + P][(x_cell + 1) * P], __ldg(x_scale + 1), __ldg(x_scale), &shared.along_x[x_plane][x_row][x_cell * P]);
      line<PITCH, TX>(&shared.u[y_plane][(y_cell + 1) * P][tx + P], __ldg(y_scale + 1), __ldg(y_scale), &shared.along_y[y_plane][y_cell * P][tx]);
      if (c == INPUTS - 1 && LOADS == 1) {
        UNROLL for (int k = 0; k < P; k++) loaded[k] = load(pass, bottom + k * step + column);
      }
      __syncthreads();
      Real along_z[N];
      product<false>(STIFFNESS, u[c], along_z);
      const Real scale = __ldg(sweep.z.scale + layer + 1);
      UNROLL for (int k = 0; k < P; k++) {
        const Real flat = of_x * shared.along_x[k][ty][tx] + of_y * shared.along_y[k][ty][tx];
        const Real upright = k == 0 ? scale * along_z[0] + carry[c] : scale * along_z[k];
        applied[k][c] = __ldg(sweep.z.across + layer * P + k) * flat + __ldg(sweep.z.along + layer * P + k) * of_z * upright;
      }
      carry[c] = scale * along_z[P];
      if (c == INPUTS - 1 && LOADS == 2) {
        UNROLL for (int k = 0; k < P; k++) loaded[k] = load(pass, bottom + k * step + column);
      }
    }
    UNROLL for (int k = 0; k < P; k++) {
      const unsigned at[3] = {x, y, unsigned(layer * P + k)};
      Real inputs[INPUTS];
      if (LOADS == 3) loaded[k] = load(pass, bottom + k * step + column);
      UNROLL for (int c = 0; c < INPUTS; c++) inputs[c] = u[c][k];
      if (inside && (k == 0 || layer < last)) update(pass, bottom + k * plane + column, at, loaded[k], inputs, applied[k], nullptr);
    }
  }
}
