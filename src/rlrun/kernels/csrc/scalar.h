/* The prelude of generated code. libm's functions stop a loop from vectorising, so the float32 ones that
 * networks use are written out here without branches: within a few ulp, and faithful to NaN and infinity. */
#include <math.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))
#define KERNEL(name) int name(void *const *operands, const int64_t *parameters, int64_t begin, int64_t end)

/* Keeps a short loop whole until the vectoriser has seen it. */
#ifdef __clang__
#define ROLLED _Pragma("clang loop unroll(disable)")
#else
#define ROLLED _Pragma("GCC unroll 4")
#endif

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define FMA(a, b, c) __builtin_fmaf(a, b, c)
#else
#define FMA(a, b, c) ((a) * (b) + (c))
#endif

#define LN2_HIGH 0.693359375f /* few enough bits that its product with any exponent is exact */
#define LN2_LOW -2.12194440e-4f

INLINE uint32_t bits_of(float x) { return (union { float f; uint32_t u; }){.f = x}.u; }
INLINE float float_of(uint32_t x) { return (union { uint32_t u; float f; }){.u = x}.f; }
INLINE float two_to(int32_t n) { return float_of((uint32_t)(n + 127) << 23); }

/* `condition ? a : b` in a form that the compiler cannot turn back into a branch. */
INLINE float choose(int condition, float a, float b) {
    const uint32_t mask = -(uint32_t)condition;
    return float_of((bits_of(a) & mask) | (bits_of(b) & ~mask));
}

/* Splits x into n ln 2 + r with |r| <= ln 2 / 2, and returns e^r - 1 from its Taylor series. */
INLINE float reduced_expm1(float x, int32_t *n) {
    const float rounder = 0x1.8p23f; /* adding it leaves the nearest integer in the low bits */
    const float shifted = FMA(x, 1.44269504f, rounder), whole = shifted - rounder;
    const float r = FMA(whole, -LN2_LOW, FMA(whole, -LN2_HIGH, x)), r2 = r * r;
    const float high = FMA(FMA(r, 1.f / 5040, 1.f / 720), r2, FMA(r, 1.f / 120, 1.f / 24));
    *n = (int32_t)(bits_of(shifted) - bits_of(rounder));
    return FMA(FMA(high, r2, FMA(r, 1.f / 6, 0.5f)), r2, r);
}

INLINE float exp_f32(float x) {
    int32_t n;
    const float mantissa = 1 + reduced_expm1(choose(x > 89, 89, choose(x < -104, -104, x)), &n);
    return mantissa * two_to(n >> 1) * two_to(n - (n >> 1)); /* in halves, as 2^n itself may not fit */
}

INLINE float expm1_f32(float x) {
    int32_t n;
    const float fraction = reduced_expm1(choose(x > 89, 89, choose(x < -20, -20, x)), &n);
    const float half_scale = two_to(n - 1);
    return 2 * FMA(fraction, half_scale, half_scale - 0.5f);
}

INLINE float tanh_f32(float x) {
    int32_t n;
    const float magnitude = fabsf(x);
    const float fraction = reduced_expm1(2 * choose(magnitude > 10, 10, magnitude), &n);
    const float grown = FMA(fraction, two_to(n), two_to(n) - 1);
    return copysignf(grown / (grown + 2), x);
}

/* With x = 2^n m and m near 1, ln m = 2 atanh(s) for s = (m - 1) / (m + 1). */
INLINE float log_f32(float x) {
    const int32_t n = (int32_t)(bits_of(x) - bits_of(0.70710678f)) >> 23;
    const float m = float_of(bits_of(x) - ((uint32_t)n << 23));
    const float s = (m - 1) / (m + 1), s2 = s * s;
    const float series = FMA(FMA(FMA(s2, 2.f / 9, 2.f / 7), s2, 2.f / 5), s2, 2.f / 3);
    const float finite = FMA((float)n, LN2_HIGH, FMA((float)n, LN2_LOW, FMA(s * s2, series, 2 * s)));
    return choose((x > 0) & (x < INFINITY), finite, choose(x == 0, -INFINITY, choose(x < 0, NAN, x)));
}

/* The ratio undoes the rounding of 1 + x. */
INLINE float log1p_f32(float x) {
    const float sum = 1 + x;
    return choose((sum == 1) | (x == INFINITY), x, log_f32(sum) * (x / (sum - 1)));
}

/* Abramowitz and Stegun 7.1.26, whose error is absolute, so small arguments take the Taylor series. */
INLINE float erf_f32(float x) {
    const float t = 1 / FMA(fabsf(x), 0.3275911f, 1), x2 = x * x;
    const float high = FMA(FMA(t, 1.061405429f, -1.453152027f), t, 1.421413741f);
    const float tail = t * FMA(FMA(high, t, -0.284496736f), t, 0.254829592f) * exp_f32(-x2);
    const float rest = FMA(FMA(FMA(x2, -1.f / 1320, 1.f / 216), x2, -1.f / 42), x2, 0.1f);
    return choose(x2 < 0.25f, 1.12837917f * x * FMA(FMA(rest, x2, -1.f / 3), x2, 1), copysignf(1 - tail, x));
}

/* The derivatives of lgamma. A recurrence moves x up to where the asymptotic series is exact, and a reflection
 * gives the values below zero. */
static inline double digamma(double x) {
    if (x == 0) return copysign(INFINITY, -x);
    if (x < 0) return x == floor(x) ? NAN : digamma(1 - x) - M_PI / tan(M_PI * (x - rint(x)));
    double below = 0;
    for (; x < 10; x++) below += 1 / x;
    const double z = 1 / (x * x), high = 1. / 240 - z * (1. / 132 - z * (691. / 32760 - z / 12));
    return log(x) - 0.5 / x - z * (1. / 12 - z * (1. / 120 - z * (1. / 252 - z * high))) - below;
}

static inline double trigamma(double x) {
    if (x < 0) return pow(M_PI / sin(M_PI * x), 2) - trigamma(1 - x);
    double below = 0;
    for (; x < 10; x++) below += 1 / (x * x);
    const double z = 1 / (x * x), high = 1. / 30 - z * (5. / 66 - z * (691. / 2730 - z * 7 / 6));
    return (1 + 0.5 / x + z * (1. / 6 - z * (1. / 30 - z * (1. / 42 - z * high)))) / x + below;
}

/* Division as in Python. An integer divided by zero gives zero rather than a signal. */
INLINE int64_t trunc_divide_i64(int64_t a, int64_t b) { return b == 0 ? 0 : b == -1 ? -a : a / b; }
INLINE double trunc_divide_f64(double a, double b) { return trunc(a / b); }
INLINE float trunc_divide_f32(float a, float b) { return truncf(a / b); }

INLINE int64_t remainder_i64(int64_t a, int64_t b) {
    const int64_t rest = b == 0 || b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

INLINE double remainder_f64(double a, double b) {
    const double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

INLINE int64_t floor_divide_i64(int64_t a, int64_t b) { return trunc_divide_i64(a - remainder_i64(a, b), b); }

INLINE double floor_divide_f64(double a, double b) {
    const double rest = fmod(a, b);
    return b == 0 ? a / b : rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
}

#define BY_TYPE(x, single, twice, integer) _Generic((x), float: single, double: twice, default: integer)
#define FLOOR_DIVIDE(a, b) BY_TYPE(a, floor_divide_f64, floor_divide_f64, floor_divide_i64)(a, b)
#define TRUNC_DIVIDE(a, b) BY_TYPE(a, trunc_divide_f32, trunc_divide_f64, trunc_divide_i64)(a, b)
#define REMAINDER(a, b) BY_TYPE(a, remainder_f64, remainder_f64, remainder_i64)(a, b)
#define ROUNDED(how, x) BY_TYPE(x, how##f(x), how(x), (x))
#define ABS(x) BY_TYPE(x, fabsf(x), fabs(x), ((x) < 0 ? -(x) : (x)))

#define BY_PRECISION(x, single, twice) _Generic((x), float: single, default: twice)
#define EXP(x) BY_PRECISION(x, exp_f32, exp)(x)
#define EXPM1(x) BY_PRECISION(x, expm1_f32, expm1)(x)
#define LOG(x) BY_PRECISION(x, log_f32, log)(x)
#define LOG1P(x) BY_PRECISION(x, log1p_f32, log1p)(x)
#define TANH(x) BY_PRECISION(x, tanh_f32, tanh)(x)
#define ERF(x) BY_PRECISION(x, erf_f32, erf)(x)
#define SQRT(x) BY_PRECISION(x, sqrtf, sqrt)(x)
#define POW(x, y) BY_PRECISION(x, powf, pow)(x, y)

/* NaN if either side is. */
#define MAX(a, b) (((a) > (b)) | ((a) != (a)) ? (a) : (b))
#define MIN(a, b) (((a) < (b)) | ((a) != (a)) ? (a) : (b))
