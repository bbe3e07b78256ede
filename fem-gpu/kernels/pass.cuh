// A pass's pointwise part. The host fills in the words that start with `$`, from the recorded program.

constexpr int INPUTS = $INPUTS, REDUCTIONS = $REDUCTIONS;

struct Pass {
  void* arrays[$ARRAYS];  // the fields, inputs first; then each coefficient's values and its table of pages
  Real numbers[$NUMBERS];
};

// What a node's update reads from memory that is not likely to be cached. It is a step of its own, so that a kernel
// can have the loads of several nodes under way at once.
struct Loaded {
  Real values[$VALUES];
  unsigned pages[$PAGES];
};

#define ARRAY(index) ((Real*)pass.arrays[index])
#define TABLE(index) ((const unsigned*)pass.arrays[index])

INLINE const Real* input(const Pass& pass, int index) { return ARRAY(index); }

INLINE Loaded load(const Pass& pass, unsigned node) {
  Loaded loaded;
$LOAD
  return loaded;
}

INLINE void prefetch_loads(const Pass& pass, unsigned node) {
$PREFETCH
}

// Takes a value into reduction `r`.
INLINE double combine(int r, double result, double value) {
  constexpr bool sums[] = {$SUMS};
  return sums[r] ? result + value : value != value ? __longlong_as_double(0x7ffull << 52) : fmax(result, fabs(value));
}

// `at` is the node's place in a box, along the axes in their order in memory.
INLINE void update(const Pass& pass, unsigned node, const unsigned* at, const Loaded& loaded, const Real* inputs,
                   const Real* applied, double* results) {
$UPDATE
}
