/* C = A B in float32, for any strides, tuned for the layers of small networks: a few hundred wide at most,
 * and often only one to six. The order of additions depends on the shapes and strides alone. */
#include <stdint.h>
#include <string.h>
#ifdef BFLOAT16
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif

enum {
    TILE_ROWS = 6, /* a tile of C takes 12 registers, which keeps the units busy even where there are 32 */
    TILE_COLUMNS = 2 * LANES,
    BLOCK_DEPTH = 256, /* a panel of B stays in the first-level cache */
    BLOCK_ROWS = 44 * TILE_ROWS, /* a block of A stays in the second */
};

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8")

typedef float vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef int32_t quad_order __attribute__((vector_size(16)));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (quad_order){__VA_ARGS__})
#endif

typedef struct {
    float *data;
    int64_t down, across; /* strides */
} matrix;

enum { OVERWRITE, ADD }; /* what a product does to C */
enum { FLOATS, PAIRS };  /* what A and B hold: see gemm_bfloat16.c */
typedef void multiplier(matrix a, matrix b, matrix c, int64_t m, int64_t n, int64_t k, int add);

INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
INLINE float *at(matrix m, int64_t i, int64_t j) { return m.data + i * m.down + j * m.across; }
INLINE matrix from(matrix m, int64_t i, int64_t j) { return (matrix){at(m, i, j), m.down, m.across}; }
INLINE matrix transposed(matrix m) { return (matrix){m.data, m.across, m.down}; }

INLINE void transpose_quads(quad q[4]) {
    const quad low01 = SHUFFLE(q[0], q[1], 0, 4, 1, 5), high01 = SHUFFLE(q[0], q[1], 2, 6, 3, 7);
    const quad low23 = SHUFFLE(q[2], q[3], 0, 4, 1, 5), high23 = SHUFFLE(q[2], q[3], 2, 6, 3, 7);
    q[0] = SHUFFLE(low01, low23, 0, 1, 4, 5);
    q[1] = SHUFFLE(low01, low23, 2, 3, 6, 7);
    q[2] = SHUFFLE(high01, high23, 0, 1, 4, 5);
    q[3] = SHUFFLE(high01, high23, 2, 3, 6, 7);
}

/* Copies up to TILE_COLUMNS columns of B into consecutive rows, padded with zeros. */
static void pack_panel(float *restrict panel, matrix b, int64_t depth, int64_t columns) {
    if (b.across == 1 && columns == TILE_COLUMNS) {
        for (int64_t k = 0; k < depth; k++, panel += TILE_COLUMNS) {
            ((vector *)panel)[0] = ((vector *)at(b, k, 0))[0];
            ((vector *)panel)[1] = ((vector *)at(b, k, 0))[1];
        }
        return;
    }
    if (columns < TILE_COLUMNS) memset(panel, 0, depth * TILE_COLUMNS * sizeof(float));
    const int64_t quad_depth = b.down == 1 ? depth / 4 * 4 : 0, quad_columns = columns / 4 * 4;
    for (int64_t j = 0; j < quad_columns; j += 4)
        for (int64_t k = 0; k < quad_depth; k += 4) {
            quad q[4];
            UNROLLED for (int i = 0; i < 4; i++) q[i] = *(quad *)(b.data + k + (j + i) * b.across);
            transpose_quads(q);
            UNROLLED for (int i = 0; i < 4; i++) *(quad *)(panel + (k + i) * TILE_COLUMNS + j) = q[i];
        }
    for (int64_t j = 0; j < columns; j++)
        for (int64_t k = j < quad_columns ? quad_depth : 0; k < depth; k++)
            panel[k * TILE_COLUMNS + j] = *at(b, k, j);
}

/* Copies a column-major A so that each tile reads its rows from consecutive addresses. */
static void pack_block(float *restrict block, matrix a, int64_t rows, int64_t depth) {
    for (int64_t start = 0; start < depth; start += 8) /* a few columns at a time, which stay in cache */
        for (int64_t i = 0; i < rows; i += TILE_ROWS)
            for (int64_t k = start; k < least(start + 8, depth); k++) {
                float *to = block + i * depth + k * TILE_ROWS;
                if (i + TILE_ROWS <= rows)
                    memcpy(to, at(a, i, k), TILE_ROWS * sizeof(float));
                else
                    UNROLLED for (int r = 0; r < TILE_ROWS; r++) to[r] = *at(a, least(i + r, rows - 1), k);
            }
}

INLINE vector multiply_add(vector sum, float a, vector b, int elements) {
#ifdef BFLOAT16
    if (elements == PAIRS) return _mm512_dpbf16_ps(sum, (__m512bh)_mm512_set1_ps(a), (__m512bh)b);
#endif
    return sum + a * b;
}

/* `rows`, `vectors` and `elements` are constants wherever this is inlined, so the sums live in registers. Unrolling
 * the loop over depth makes GCC spill them. */
INLINE void tile(int rows, int vectors, int elements, matrix a, matrix b, float *c, int64_t down, int64_t depth,
                 int add) {
    vector sums[TILE_ROWS][2];
    UNROLLED for (int i = 0; i < rows; i++)
        UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = (vector){0};
    for (int64_t k = 0; k < depth; k++, a.data += a.across, b.data += b.down)
        UNROLLED for (int i = 0; i < rows; i++)
            UNROLLED for (int v = 0; v < vectors; v++)
                sums[i][v] = multiply_add(sums[i][v], a.data[i * a.down], ((vector *)b.data)[v], elements);
    UNROLLED for (int i = 0; i < rows; i++)
        UNROLLED for (int v = 0; v < vectors; v++) {
            vector *out = (vector *)(c + i * down) + v;
            if (add) sums[i][v] += *out;
            *out = sums[i][v];
        }
}

INLINE void any_tile(int64_t rows, int64_t columns, matrix a, matrix b, matrix c, int64_t depth, int add,
                     int elements) {
    float spill[TILE_ROWS * TILE_COLUMNS];
    const int direct = c.across == 1 && columns % LANES == 0;
    float *out = direct ? c.data : spill;
    const int64_t down = direct ? c.down : TILE_COLUMNS;
#define CASE(n)                                                                          \
    case n:                                                                              \
        if (columns > LANES) tile(n, 2, elements, a, b, out, down, depth, add & direct); \
        else tile(n, 1, elements, a, b, out, down, depth, add & direct);                 \
        break;
    switch (rows) { CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) }
    if (!direct)
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < columns; j++)
                *at(c, i, j) = spill[i * TILE_COLUMNS + j] + (add ? *at(c, i, j) : 0);
}

INLINE void tiles(matrix a, matrix b, matrix c, int64_t m, int64_t n, int64_t k, int add, int elements) {
    float panel[BLOCK_DEPTH * TILE_COLUMNS] __attribute__((aligned(64)));
    float block[BLOCK_ROWS * BLOCK_DEPTH] __attribute__((aligned(64)));
    const int packs_a = a.down == 1 && a.across >= 128 && n >= 4 * TILE_COLUMNS;
    for (int64_t p = 0; p < k; p += BLOCK_DEPTH)
        for (int64_t top = 0; top < m; top += BLOCK_ROWS) {
            const int64_t depth = least(BLOCK_DEPTH, k - p), rows = least(BLOCK_ROWS, m - top);
            if (packs_a) pack_block(block, from(a, top, p), rows, depth);
            for (int64_t j = 0; j < n; j += TILE_COLUMNS) {
                const int64_t columns = least(TILE_COLUMNS, n - j);
                matrix right = from(b, p, j);
                if (b.across != 1 || columns < TILE_COLUMNS || rows > 2 * TILE_ROWS) {
                    pack_panel(panel, right, depth, columns);
                    right = (matrix){panel, TILE_COLUMNS, 1};
                }
                for (int64_t i = 0; i < rows; i += TILE_ROWS) {
                    const matrix packed = {block + i * depth, 1, TILE_ROWS};
                    const matrix left = packs_a ? packed : from(a, top + i, p), out = from(c, top + i, j);
                    any_tile(least(TILE_ROWS, rows - i), columns, left, right, out, depth, add || p > 0, elements);
                }
            }
        }
}

static void tiled_product(matrix a, matrix b, matrix c, int64_t m, int64_t n, int64_t k, int add) {
    tiles(a, b, c, m, n, k, add, FLOATS);
}

/* For a few rows of A, when both operands are contiguous in depth: four dot products at a time. */
static void dot_products(matrix a, matrix b, matrix c, int64_t m, int64_t n, int64_t k, int add) {
    for (int64_t j = 0; j < n; j += 4) {
        const float *column[4];
        UNROLLED for (int q = 0; q < 4; q++) column[q] = at(b, 0, least(j + q, n - 1));
        for (int64_t i = 0; i < m; i++) {
            const float *row = at(a, i, 0);
            vector sums[4] = {0};
            int64_t p = 0;
            for (; p + LANES <= k; p += LANES)
                UNROLLED for (int q = 0; q < 4; q++)
                    sums[q] += *(vector *)(row + p) * *(vector *)(column[q] + p);
            quad folded[4] = {0};
            UNROLLED for (int q = 0; q < 4; q++) {
                const union { vector whole; quad parts[LANES / 4]; } sum = {sums[q]};
                UNROLLED for (int part = 0; part < LANES / 4; part++) folded[q] += sum.parts[part];
            }
            transpose_quads(folded);
            quad total = (folded[0] + folded[1]) + (folded[2] + folded[3]);
            for (; p < k; p++)
                total += row[p] * (quad){column[0][p], column[1][p], column[2][p], column[3][p]};
            for (int q = 0; q < least(4, n - j); q++) *at(c, i, j + q) = add ? *at(c, i, j + q) + total[q] : total[q];
        }
    }
}

static void product(matrix a, matrix b, matrix c, int64_t m, int64_t n, int64_t k, int add) {
    const int dots = a.across == 1 && b.down == 1 && least(m, n) <= 3;
    /* Vectors run along the rows of C, so a narrow C fills them better as its transpose. */
    const int narrow = n < 3 * LANES && n % LANES && m >= 2 * n && k >= 16 && (a.down == 1 || n <= LANES / 2);
    multiplier *method = dots ? dot_products : tiled_product;
    if (dots ? n < m : narrow)
        method(transposed(b), transposed(a), transposed(c), n, m, k, add);
    else
        method(a, b, c, m, n, k, add);
}

struct problem {
    int64_t parts, batch, m, n, k;
    struct { int64_t next, down, across; } strides[3];
};

/* Does some of the parts into which a problem is divided. */
INLINE int each_product(multiplier *product, void *const *operands, const int64_t *parameters, int64_t begin, int64_t end) {
    const struct problem *problem = (const struct problem *)parameters;
    const int64_t parts = problem->parts, batch = problem->batch;
    const int64_t m = problem->m, n = problem->n, k = problem->k;
    const int by_batch = batch % parts == 0, by_rows = 2 * m >= n;
    const int64_t length = by_batch ? batch : by_rows ? m : n;
    const int64_t first = length * begin / parts, count = length * end / parts - first;
    for (int64_t item = by_batch ? first : 0; item < (by_batch ? first + count : batch); item++) {
        matrix x[3];
        for (int i = 0; i < 3; i++)
            x[i] = (matrix){(float *)operands[i] + item * problem->strides[i].next, problem->strides[i].down,
                            problem->strides[i].across};
        if (by_batch)
            product(x[0], x[1], x[2], m, n, k, OVERWRITE);
        else if (by_rows)
            product(from(x[0], first, 0), x[1], from(x[2], first, 0), count, n, k, OVERWRITE);
        else
            product(x[0], from(x[1], 0, first), from(x[2], 0, first), m, count, k, OVERWRITE);
    }
    return 0;
}

/* A kernel, as runtime.c defines them. */
int matmul(void *const *operands, const int64_t *parameters, int64_t begin, int64_t end) {
    return each_product(product, operands, parameters, begin, end);
}
