/*
 * A treap: a search tree by the low ends and a heap by random priority, so its depth is logarithmic
 * whatever the order of arrival. Each subtree knows its highest end, and a search skips those that
 * end before the point.
 */
#include "space/sieve_intervals.h"

#include <assert.h>

static bool before(const struct interval *a, const struct interval *b)
{
    return a->low != b->low ? a->low < b->low : a->high < b->high;
}

static struct interval *refresh(struct interval *root)
{
    root->highest = root->high;
    if (root->left)
        root->highest = MAX(root->highest, root->left->highest);
    if (root->right)
        root->highest = MAX(root->highest, root->right->highest);
    return root;
}

/* Parts a tree into what comes before `pivot` and what comes after. */
static void split(struct interval *root, const struct interval *pivot, struct interval **left,
                  struct interval **right)
{
    if (!root) {
        *left = *right = NULL;
    } else if (before(root, pivot)) {
        split(root->right, pivot, &root->right, right);
        *left = refresh(root);
    } else {
        split(root->left, pivot, left, &root->left);
        *right = refresh(root);
    }
}

static struct interval *join(struct interval *left, struct interval *right)
{
    if (!left || !right)
        return left ? left : right;
    if (left->priority > right->priority) {
        left->right = join(left->right, right);
        return refresh(left);
    }
    right->left = join(left, right->left);
    return refresh(right);
}

struct interval *intervals_add(struct interval *root, struct interval *interval)
{
    if (!root || interval->priority > root->priority) {
        split(root, interval, &interval->left, &interval->right);
        return refresh(interval);
    }
    struct interval **side = before(interval, root) ? &root->left : &root->right;
    *side = intervals_add(*side, interval);
    return refresh(root);
}

struct interval *intervals_remove(struct interval *root, const struct interval *interval)
{
    assert(root);
    if (root == interval)
        return join(root->left, root->right);
    struct interval **side = before(interval, root) ? &root->left : &root->right;
    *side = intervals_remove(*side, interval);
    return refresh(root);
}

size_t intervals_stab(struct interval *root, double point,
                      void (*found)(struct interval *interval, void *arg), void *arg)
{
    size_t steps = 0;

    for (; root && point <= root->highest; root = root->right) {
        steps += 1 + intervals_stab(root->left, point, found, arg);
        if (point < root->low)
            break;
        if (point <= root->high)
            found(root, arg);
    }
    return steps;
}
