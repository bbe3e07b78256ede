// Turns slopes along the reference axes into fluxes, up the column (i, j) of a cell. The metric is worked out from the
// shape of a cell of order ORDER, or read if that is zero. See `Operator::monomials` and `Operator::metric`.

struct Vector {
  Real x, y, z;
};

INLINE Vector operator*(Real s, Vector a) { return {s * a.x, s * a.y, s * a.z}; }
INLINE Vector along(Vector a, Real s, Vector b) { return {a.x + s * b.x, a.y + s * b.y, a.z + s * b.z}; }
INLINE Vector cross(Vector a, Vector b) { return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x}; }
INLINE Real dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

#if ORDER > 0

constexpr int G = ORDER + 1;

INLINE Vector value(const Vector* terms, Real x) {
  Vector sum = terms[ORDER];
  UNROLL for (int m = ORDER - 1; m >= 0; m--) sum = along(terms[m], x, sum);
  return sum;
}

INLINE Vector slope(const Vector* terms, Real x) { return ORDER == 1 ? terms[1] : along(terms[1], 2 * x, terms[ORDER]); }

// The determinant is positive and near 1, so none of the special cases of a full division can arise.
INLINE float reciprocal(float x) { return 1 / x; }
INLINE double reciprocal(double x) {
  double guess;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(x));
  const double error = 1 - x * guess;
  return guess + guess * (error + error * error);
}

struct Metric {
  Vector a[G], b[G], position[G];  // the Jacobian's first two axes and the position, as polynomials up the column
  Real scale;

  INLINE Metric(const Real* geometry, size_t cell, int i, int j) {
    constexpr int WORDS = (3 * G * G * G + 3) / 4 * sizeof(Real) / 4;
    union {
      uint4 words[WORDS];
      Vector terms[G][G][G];
    } shape;
    UNROLL for (int w = 0; w < WORDS; w++) shape.words[w] = __ldg((const uint4*)geometry + cell * WORDS + w);
    const Real xi = __ldg(POINTS + i) - Real(0.5), eta = __ldg(POINTS + j) - Real(0.5);
    UNROLL for (int z = 0; z < G; z++) {
      Vector values[G], slopes[G];
      UNROLL for (int y = 0; y < G; y++) values[y] = value(shape.terms[z][y], xi), slopes[y] = slope(shape.terms[z][y], xi);
      a[z] = value(slopes, eta), b[z] = slope(values, eta), position[z] = value(values, eta);
    }
    scale = shape.terms[0][0][0].x * __ldg(WEIGHTS + i) * __ldg(WEIGHTS + j);
  }

  INLINE void apply(int k, Vector* slopes) const {
    const Real zeta = POINTS[k] - Real(0.5);
    const Vector x = value(a, zeta), y = value(b, zeta), z = slope(position, zeta), rows[3] = {cross(y, z), cross(z, x), cross(x, y)};
    const Real weight = scale * WEIGHTS[k] * reciprocal(dot(rows[2], z));
    UNROLL for (int c = 0; c < INPUTS; c++) {
      const Vector gradient = weight * along(along(slopes[c].x * rows[0], slopes[c].y, rows[1]), slopes[c].z, rows[2]);
      slopes[c] = {dot(rows[0], gradient), dot(rows[1], gradient), dot(rows[2], gradient)};
    }
  }
};

#else

struct Metric {
  const Real* entries;

  INLINE Metric(const Real* geometry, size_t cell, int i, int j) : entries(geometry + cell * ((6 * N * N * N + 3) / 4 * 4) + j * N + i) {}

  INLINE void apply(int k, Vector* slopes) const {
    Real g[6];
    UNROLL for (int e = 0; e < 6; e++) g[e] = __ldcs(entries + (e * N + k) * N * N);
    UNROLL for (int c = 0; c < INPUTS; c++) {
      slopes[c] = {dot({g[0], g[1], g[2]}, slopes[c]), dot({g[1], g[3], g[4]}, slopes[c]), dot({g[2], g[4], g[5]}, slopes[c])};
    }
  }
};

#endif
