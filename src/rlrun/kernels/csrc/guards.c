/* Tests, before each call of a compiled step, that the Python state which it was recorded with is unchanged.
 *
 * There are hundreds of tests, and in Python they would take as long as a small step. Python's functions arrive as
 * pointers, so no header or library is needed. The caller holds the GIL and a reference to every object.
 */
#include <stdint.h>

enum test { DICT_ITEM, LIST_ITEM, LENGTH, SAME, EQUAL };
enum { PY_EQ = 2 };

struct python {
    int (*dict_next)(void *dict, intptr_t *position, void **key, void **value);
    void *(*list_item)(void *list, intptr_t index);
    intptr_t (*length)(void *object);
    void *(*call)(void *function, void *argument);
    int (*compare)(void *left, void *right, int operation);
    void (*release)(void *object);
    void (*clear_error)(void);
};

struct check {
    intptr_t test;
    void *holder, *key, *expected;
    intptr_t position; /* where in a dict its key was last found, which saves hashing it */
};

static int has_item(const struct python *python, struct check *check) {
    void *key, *value;
    for (intptr_t next = check->position; python->dict_next(check->holder, &next, &key, &value);)
        if (key == check->key) {
            check->position = next - 1;
            return value == check->expected;
        }
    return 0;
}

static int passes(const struct python *python, struct check *check) {
    switch (check->test) {
    case DICT_ITEM: return has_item(python, check);
    case LIST_ITEM: return python->list_item(check->holder, (intptr_t)check->key) == check->expected;
    case LENGTH: return python->length(check->holder) == (intptr_t)check->key;
    }
    void *found = python->call(check->key, check->holder);
    if (!found) return 0;
    int passed = found == check->expected || (check->test == EQUAL && python->compare(found, check->expected, PY_EQ) > 0);
    python->release(found);
    return passed;
}

struct guard {
    const struct python *python;
    struct check *checks;
    intptr_t count;
};

/* The number, from 1, of the first check that fails, or 0. */
int first_failure(const struct guard *guard) {
    for (intptr_t number = 0; number < guard->count; number++)
        if (!passes(guard->python, guard->checks + number)) {
            guard->python->clear_error();
            return (int)number + 1;
        }
    return 0;
}
