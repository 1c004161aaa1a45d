/* Runs the instruction table that program.py lays out. A table, rather than generated calls, keeps the time
 * to compile a step independent of its length. */
#include <stdint.h>

enum { DONE = 0, END = -1 };

/* Does iterations [begin, end) of its outermost loop. Returns 0, or the number of an error for program.py to
 * raise, where 1 says that an index was out of range. */
typedef int kernel(void *const *operands, const int64_t *parameters, int64_t begin, int64_t end);

/* An argument and another range of memory that it must not overlap. */
struct guard {
    int64_t slot, size, other_slot, other_offset, other_size;
};

struct instruction {
    int64_t function, parts, length, operand_count, parameter_count;
    int64_t parameters[]; /* followed by a slot and an offset for each operand */
};

struct program {
    const int64_t *slots;
    const struct guard *guards;
    const struct instruction *code;
};

/* Optimizer moments decay into denormals, which many processors handle a hundred times slower. */
#if defined(__x86_64__)
#define FLUSH_DENORMALS 0x8040
static uint64_t float_mode(void) { return __builtin_ia32_stmxcsr(); }
static void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
#define FLUSH_DENORMALS (1 << 24)
static uint64_t float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#define FLUSH_DENORMALS 0
static uint64_t float_mode(void) { return 0; }
static void set_float_mode(uint64_t mode) { (void)mode; }
#endif

/* The threads are those of the OpenMP that PyTorch has loaded, whose functions build.py puts here. Linking to the
 * compiler's own would bring a second pool, which fights the first for the cores, or aborts the process. */
struct {
    void (*parallel)(void (*work)(void *), void *data, unsigned threads, unsigned flags);
    int (*thread_number)(void);
    int (*thread_count)(void);
} openmp;

struct job {
    const struct instruction *instruction;
    void *const *operands;
};

static void run_parts(const struct job *job, int64_t first, int64_t spacing) {
    const struct instruction *instruction = job->instruction;
    const int64_t parts = instruction->parts, length = instruction->length;
    const uint64_t mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    for (int64_t part = first; part < parts; part += spacing)
        ((kernel *)instruction->function)(
            job->operands, instruction->parameters, length * part / parts, length * (part + 1) / parts);
    set_float_mode(mode);
}

static void run_own_parts(void *job) { run_parts(job, openmp.thread_number(), openmp.thread_count()); }

/* Kernels that check indices are never split, so there is no status to collect. */
void run_in_parts(const struct instruction *instruction, void *const *operands) {
    struct job job = {instruction, operands};
    if (openmp.parallel)
        openmp.parallel(run_own_parts, &job, instruction->parts, 0);
    else
        run_parts(&job, 0, 1);
}

/* A kernel whose parameters are the value that a bool must have, and the error if it has not. */
int check(void *const *operands, const int64_t *parameters, int64_t begin, int64_t end) {
    return *(const uint8_t *)operands[0] == parameters[0] ? 0 : parameters[1];
}

static int run_code(const struct instruction *instruction, const int64_t *slots) {
    while (instruction->function != END) {
        const int64_t *place = instruction->parameters + instruction->parameter_count;
        void *operands[instruction->operand_count];
        for (int64_t i = 0; i < instruction->operand_count; i++, place += 2)
            operands[i] = (void *)(slots[place[0]] + place[1]);
        int error = 0;
        if (instruction->parts > 1)
            run_in_parts(instruction, operands);
        else
            error = ((kernel *)instruction->function)(operands, instruction->parameters, 0, instruction->length);
        if (error) return -error;
        instruction = (const struct instruction *)place;
    }
    return DONE;
}

/* Returns DONE, minus a kernel's error, or, before anything has run, the number from 1 of a guard that failed. */
int run(const struct program *program) {
    const int64_t *slots = program->slots;
    for (const struct guard *guard = program->guards; guard->slot != END; guard++) {
        const int64_t start = slots[guard->slot], other = slots[guard->other_slot] + guard->other_offset;
        if (start < other + guard->other_size && other < start + guard->size)
            return guard - program->guards + 1;
    }
    const uint64_t mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    const int status = run_code(program->code, slots);
    set_float_mode(mode);
    return status;
}
