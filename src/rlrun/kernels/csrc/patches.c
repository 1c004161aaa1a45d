// Finds the distinct patches of a batch of images. See patches.py.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

// Keys of one size, numbered in the order in which they first appear.
typedef struct {
    uint8_t *keys;
    int32_t *slots;  // open addressing: a key's number plus one, or 0
    uint64_t mask;
    int32_t count;
} Numbering;

static Numbering new_numbering(void *keys, int64_t most) {
    uint64_t slots = 64;
    while (slots < 2 * (uint64_t)most) slots *= 2;
    return (Numbering){keys, calloc(slots, sizeof(int32_t)), slots - 1, 0};
}

INLINE uint64_t hash(const uint8_t *key, int64_t size) {
    uint64_t state = 0, word;
    for (int64_t at = 0; at < size; at += 8) {
        word = 0;
        memcpy(&word, key + at, size - at < 8 ? size - at : 8);
        state = (state ^ word) * 0x9E3779B97F4A7C15u;
        state ^= state >> 32;
    }
    return state;
}

// The number of the key that has been written just past the known ones. `guess` is tried first, unless it is -1.
INLINE int32_t number_of(Numbering *known, int64_t size, int32_t guess) {
    const uint8_t *key = known->keys + known->count * size;
    if (guess >= 0 && !memcmp(key, known->keys + guess * size, size)) return guess;
    for (uint64_t slot = hash(key, size);; slot++) {
        int32_t *entry = &known->slots[slot & known->mask];
        if (!*entry) return (*entry = ++known->count) - 1;
        if (!memcmp(key, known->keys + (*entry - 1) * size, size)) return *entry - 1;
    }
}

INLINE int64_t number_cells(const uint8_t *images, int64_t count, int64_t channels, int64_t height, int64_t width,
                            int64_t side, int32_t *grid, uint8_t *cells) {
    int64_t rows = height / side, columns = width / side, size = channels * side * side;
    Numbering known = new_numbering(cells, count * rows * columns);
    if (!known.slots) return -1;
    for (int64_t n = 0; n < count; n++)
        for (int64_t row = 0; row < rows; row++)
            for (int64_t column = 0; column < columns; column++, grid++) {
                const uint8_t *corner = images + (n * channels * height + row * side) * width + column * side;
                uint8_t *key = cells + known.count * size;
                for (int64_t c = 0; c < channels; c++)
                    for (int64_t y = 0; y < side; y++, key += side) memcpy(key, corner + (c * height + y) * width, side);
                // Most cells are what they were in the image before.
                *grid = number_of(&known, size, n ? grid[-rows * columns] : -1);
            }
    free(known.slots);
    return known.count;
}

// Cuts images [N, C, H, W] into square cells. Writes the distinct ones to `cells`, [count, C, side, side], and
// each place's number to `grid`, [N, H / side, W / side]. Returns the count, or -1 without memory.
int64_t distinct_cells(const uint8_t *images, int64_t count, int64_t channels, int64_t height, int64_t width,
                       int64_t side, int32_t *grid, uint8_t *cells) {
    if (side == 4 && channels == 4) return number_cells(images, count, 4, height, width, 4, grid, cells);  // unrolled
    return number_cells(images, count, channels, height, width, side, grid, cells);
}

// The same for the windows that a convolution sees on a grid of numbers [N, H, W]: the distinct ones go to
// `windows`, [count, kernel, kernel], and each output place's number to `next_grid`.
int64_t distinct_windows(const int32_t *grid, int64_t count, int64_t height, int64_t width, int64_t kernel,
                         int64_t stride, int32_t *next_grid, int32_t *windows) {
    int64_t rows = (height - kernel) / stride + 1, columns = (width - kernel) / stride + 1, area = kernel * kernel;
    Numbering known = new_numbering(windows, count * rows * columns);
    if (!known.slots) return -1;
    for (int64_t n = 0; n < count; n++)
        for (int64_t row = 0; row < rows; row++)
            for (int64_t column = 0; column < columns; column++, next_grid++) {
                const int32_t *corner = grid + (n * height + row * stride) * width + column * stride;
                int32_t *key = windows + known.count * area, guess = n ? next_grid[-rows * columns] : -1;
                int32_t differs = guess < 0;
                const int32_t *guessed = guess < 0 ? key : windows + guess * area;
                for (int64_t y = 0, i = 0; y < kernel; y++)
                    for (int64_t x = 0; x < kernel; x++, i++) {
                        key[i] = corner[y * width + x];
                        differs |= key[i] ^ guessed[i];
                    }
                *next_grid = differs ? number_of(&known, area * sizeof(int32_t), -1) : guess;
            }
    free(known.slots);
    return known.count;
}

// sums[index[i]] += rows[i], in order, so that the result is the same every time.
void add_rows(const float *restrict rows, const int32_t *index, int64_t count, int64_t width, float *restrict sums) {
    for (int64_t i = 0; i < count; i++)
        for (int64_t j = 0; j < width; j++) sums[index[i] * width + j] += rows[i * width + j];
}
