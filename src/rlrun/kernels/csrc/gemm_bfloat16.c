/* C = A B with the operands rounded to bfloat16, and sums in float32. Two neighbours in depth fill the place of one
 * float, so the tiles of gemm.c multiply them with one other instruction, at twice the rate. */

INLINE __mmask16 first_lanes(int64_t count) { return count >= 16 ? 0xFFFF : count <= 0 ? 0 : (1 << count) - 1; }

/* Sixteen pairs, from 32 floats in a row or from two rows of sixteen. Those past a `count` are zero. */
INLINE __m512i rounded(const float *low, int64_t low_count, const float *high, int64_t high_count) {
    return (__m512i)_mm512_cvtne2ps_pbh(_mm512_maskz_loadu_ps(first_lanes(high_count), high),
                                        _mm512_maskz_loadu_ps(first_lanes(low_count), low));
}

/* Makes [rows, depth / 2] pairs of x [rows, depth], along whichever of its dimensions is contiguous. */
static matrix to_pairs(float *pairs, matrix x, int64_t rows, int64_t depth) {
    static const uint16_t interleaved[32] = {0, 16, 1, 17, 2,  18, 3,  19, 4,  20, 5,  21, 6,  22, 7,  23,
                                             8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31};
    if (x.across == 1) {
        const matrix result = {pairs, (depth + 31) / 32 * 16, 1};
        for (int64_t i = 0; i < rows; i++)
            for (int64_t k = 0; k < depth; k += 32) {
                const __m512i both = rounded(at(x, i, k), depth - k, at(x, i, k + 16), depth - k - 16);
                _mm512_store_si512(at(result, i, k / 2), both);
            }
        return result;
    }
    const matrix result = {pairs, 1, (rows + 15) / 16 * 16};
    for (int64_t k = 0; k < depth; k += 2)
        for (int64_t i = 0; i < rows; i += 16) {
            const __m512i both = rounded(at(x, i, k), rows - i, at(x, i, k + 1), k + 1 < depth ? rows - i : 0);
            _mm512_store_si512(at(result, i, k / 2), _mm512_permutexvar_epi16(_mm512_loadu_si512(interleaved), both));
        }
    return result;
}

/* A and B must each be contiguous in one dimension. */
static void bfloat16_product(matrix a, matrix b, matrix c, int64_t m, int64_t n, int64_t k, int add) {
    enum { ROWS = 256, COLUMNS = 4 * TILE_COLUMNS, DEPTH = 2 * BLOCK_DEPTH };
    _Alignas(64) float left[ROWS * BLOCK_DEPTH], right[COLUMNS * BLOCK_DEPTH];
    for (int64_t p = 0; p < k; p += DEPTH)
        for (int64_t i = 0; i < m; i += ROWS) {
            const int64_t rows = least(ROWS, m - i), depth = least(DEPTH, k - p);
            const matrix a_pairs = to_pairs(left, from(a, i, p), rows, depth);
            for (int64_t j = 0; j < n; j += COLUMNS) {
                const int64_t columns = least(COLUMNS, n - j);
                const matrix b_pairs = transposed(to_pairs(right, transposed(from(b, p, j)), columns, depth));
                tiles(a_pairs, b_pairs, from(c, i, j), rows, columns, (depth + 1) / 2, add || p > 0, PAIRS);
            }
        }
}

KERNEL(rounded_matmul) { return each_product(bfloat16_product, operands, parameters, begin, end); }
