// Interpolation from the nodes to other points, and copies between nodes and mailboxes.

// See `Lines` on the host.
struct Lines {
  const unsigned* starts;
  const Real* weights;
  unsigned axis, strides[3], shape[3];
};

extern "C" __global__ void lines(const Real* from, Real* to, const __grid_constant__ Lines lines) {
  const size_t index = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= (size_t)lines.shape[0] * lines.shape[1] * lines.shape[2]) return;
  unsigned rest = index, source = 0, sheet = 0, stride = 0;
  UNROLL for (int d = 0; d < 3; d++) {
    unsigned at = rest % lines.shape[d];
    rest /= lines.shape[d];
    if (d == lines.axis) sheet = at, stride = lines.strides[d], at = lines.starts[at];
    source += at * lines.strides[d];
  }
  Real sum = 0;
  UNROLL for (int m = 0; m < N; m++) sum += lines.weights[(size_t)sheet * N + m] * from[source + m * stride];
  to[index] = sum;
}

struct Points {
  const Block* blocks;    // null on a box
  const unsigned* cells;  // each point's cell: its place among the blocks or, on a box, its first node
  const Real* xi;
  unsigned count, strides[3];
};

// A warp takes one point.
extern "C" __global__ void points(const Real* from, Real* to, const __grid_constant__ Points points) {
  const size_t point = ((size_t)blockIdx.x * blockDim.x + threadIdx.x) / 32;
  if (point >= points.count) return;
  // Lane d N + m holds polynomial m at the point's coordinate d.
  const int lane = threadIdx.x % 32;
  const Real xi = points.xi[3 * point + min(lane / N, 2)], own = POINTS[lane % N];
  Real above = 1, below = 1, sum = 0;
  UNROLL for (int m = 0; m < N; m++) {
    if (m != lane % N) above *= xi - POINTS[m], below *= own - POINTS[m];
  }
  const Real shape = above / below;
  const size_t cell = points.cells[point];
  UNROLL for (int first = 0; first < N * N; first += 32) {
    const int column = min(first + lane, N * N - 1), i = column % N, j = column / N;
    unsigned nodes[N];
    UNROLL for (int k = 0; k < N; k++) nodes[k] = cell + i * points.strides[0] + j * points.strides[1] + k * points.strides[2];
    if (points.blocks) column_nodes(points.blocks + 27 * cell, i, j, nodes);
    Real part = 0;
    UNROLL for (int k = 0; k < N; k++) part += __shfl_sync(~0u, shape, 2 * N + k) * from[nodes[k]];
    part *= __shfl_sync(~0u, shape, i) * __shfl_sync(~0u, shape, N + j);
    if (first + lane < N * N) sum += part;
  }
  UNROLL for (int half = 16; half > 0; half /= 2) sum += __shfl_xor_sync(~0u, sum, half);
  if (lane == 0) to[point] = sum;
}

extern "C" __global__ void pack(const __grid_constant__ Mail mail, Real* field) {
  const size_t index = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
  if (index < mail.count) mail.box[index] = field[mail.nodes[index]];
}

extern "C" __global__ void unpack(const __grid_constant__ Mail mail, Real* field) {
  const size_t index = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
  if (index < mail.count) field[mail.nodes[index]] = mail.box[index];
}
