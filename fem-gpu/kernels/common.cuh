// What every kernel shares. The host puts `Real`, the degree `P` and the element's tables in front of this.

#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")

constexpr int N = P + 1, HALF = (N + 1) / 2;

// The product of a line of values with a matrix that reversal leaves unchanged or, if ODD, negates. The matrix comes
// as the halves that act on sums and on differences of mirrored values. `u` and `result` may be the same.
template <bool ODD> INLINE void product(const Real (&matrix)[2 * HALF * HALF], const Real* u, Real* result) {
  Real sums[HALF], differences[HALF];
  sums[HALF - 1] = u[HALF - 1];
  UNROLL for (int j = 0; j < N / 2; j++) sums[j] = u[j] + u[P - j], differences[j] = u[j] - u[P - j];
  UNROLL for (int i = 0; i < HALF; i++) {
    Real even = matrix[i * HALF] * sums[0], odd = matrix[(HALF + i) * HALF] * differences[0];
    UNROLL for (int j = 1; j < HALF; j++) even += matrix[i * HALF + j] * sums[j];
    UNROLL for (int j = 1; j < N / 2; j++) odd += matrix[(HALF + i) * HALF + j] * differences[j];
    if (2 * i == P) {
      result[i] = ODD ? odd : even;
    } else {
      result[i] = even + odd;
      result[P - i] = ODD ? odd - even : even - odd;
    }
  }
}

// Starts to bring a value into the second-level cache.
INLINE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// The nodes of one of a cell's 27 entities: node (i, j, k) of the cell is `base + i x + j y + k z`.
struct alignas(8) Block {
  unsigned base;
  signed char x, y, z;
};

// The numbers of the nodes (i, j, 0) to (i, j, P) of the cell whose blocks start at `blocks`.
INLINE void column_nodes(const Block* blocks, unsigned i, unsigned j, unsigned* nodes) {
  blocks += min(i, 1) + (i == P) + 3 * (min(j, 1) + (j == P));
  UNROLL for (int k = 0; k < N; k++) {
    const int2 block = __ldg((const int2*)blocks + 9 * ((k > 0) + (k == P)));
    nodes[k] = __dp4a(block.y, int(i | j << 8 | k << 16), block.x);
  }
}

// A mailbox: its values, and their nodes.
struct Mail {
  Real* box;
  const unsigned* nodes;
  unsigned count;
};
