/* Finds deadlocks in a graph whose vertices are tasks and names.
 *
 * 1. Take out every edge that can end by itself: the holds of a task that waits for nothing, and the waits
 * for a name that then has room. A semaphore has room as soon as one place has, except for those who queue
 * behind a waiter in another mode.
 * 2. Each strongly connected part of what is left is a deadlock.
 * 3. Take out one hold after another, as a break would, until nothing is left. */
#include "daemon/admin/wait_graph.h"

#include "daemon/base/memory.h"
#include "daemon/base/table.h"

#include <sys/param.h>

struct arc {
    struct wait_edge *edge;
    struct vertex *from, *to;
    struct arc *next_out, *next_in, *next_removed;
    bool removed;
};

struct vertex {
    struct table_node node;
    struct arc *out, *in;
    uint32_t out_count, in_count;    /* of those that are not removed */
    uint32_t limit;                  /* of a name that is held as a semaphore */
    const struct wait_edge *barrier; /* the name's first wait that needs all its holders gone */

    /* For Tarjan's algorithm. */
    uint32_t index, lowest, component;
    struct arc *cursor;
    struct vertex *parent, *below;
};

struct graph {
    struct table tasks, names;
    struct vertex *vertices, *stack;
    struct arc *removed; /* whose effects are still to be followed */
    uint32_t vertex_count, visited, components;
};

static struct vertex *vertex_get(struct graph *graph, struct table *table, uint64_t hash) {
    for (struct table_node *node = table_chain(table, hash); node; node = node->next)
        if (node->hash == hash)
            return CONTAINER_OF(node, struct vertex, node);
    struct vertex *vertex = &graph->vertices[graph->vertex_count++];
    table_add(table, &vertex->node, hash);
    return vertex;
}

static void arc_add(struct graph *graph, struct arc *arc, struct wait_edge *edge) {
    struct vertex *task = vertex_get(graph, &graph->tasks, edge->task);
    struct vertex *name = vertex_get(graph, &graph->names, edge->name);
    struct vertex *from = edge->waiting ? task : name, *to = edge->waiting ? name : task;
    *arc = (struct arc){edge, from, to, .next_out = from->out, .next_in = to->in};
    from->out = from->cursor = to->in = arc;
    from->out_count++;
    to->in_count++;
    if (!edge->waiting)
        name->limit = edge->limit;
    else if (!edge->limit && (!name->barrier || edge->arrival < name->barrier->arrival))
        name->barrier = edge;
}

static void arc_remove(struct graph *graph, struct arc *arc) {
    if (arc->removed)
        return;
    arc->removed = true;
    arc->next_removed = graph->removed;
    graph->removed = arc;
}

static bool needs_one_place(const struct wait_edge *wait, const struct vertex *name) {
    return wait->limit && (!name->barrier || wait->arrival <= name->barrier->arrival);
}

/* Removes the arcs into a vertex that it no longer holds up. */
static void vertex_unblock(struct graph *graph, const struct vertex *vertex) {
    for (struct arc *arc = vertex->in; arc; arc = arc->next_in)
        if (!vertex->out_count || (vertex->out_count < vertex->limit && needs_one_place(arc->edge, vertex)))
            arc_remove(graph, arc);
}

static void removals_follow(struct graph *graph) {
    for (struct arc *arc; (arc = graph->removed);) {
        graph->removed = arc->next_removed;
        if (--arc->from->out_count == 0 || arc->from->out_count + 1 == arc->from->limit)
            vertex_unblock(graph, arc->from);
        /* What nothing leads to is on no cycle. */
        if (--arc->to->in_count == 0)
            for (struct arc *out = arc->to->out; out; out = out->next_out)
                arc_remove(graph, out);
    }
}

static struct vertex *vertex_enter(struct graph *graph, struct vertex *vertex, struct vertex *parent) {
    vertex->index = vertex->lowest = ++graph->visited;
    vertex->parent = parent;
    vertex->below = graph->stack;
    return graph->stack = vertex;
}

static struct vertex *vertex_leave(struct graph *graph, struct vertex *vertex) {
    if (vertex->lowest == vertex->index)
        for (graph->components++; !vertex->component; graph->stack = graph->stack->below)
            graph->stack->component = graph->components;
    if (vertex->parent)
        vertex->parent->lowest = MIN(vertex->parent->lowest, vertex->lowest);
    return vertex->parent;
}

/* Tarjan's algorithm, with no recursion. A component gets a higher number than those that it waits for. */
static void components_find(struct graph *graph, struct vertex *root) {
    for (struct vertex *vertex = vertex_enter(graph, root, NULL); vertex;) {
        struct arc *arc = vertex->cursor;
        if (!arc) {
            vertex = vertex_leave(graph, vertex);
            continue;
        }
        vertex->cursor = arc->next_out;
        if (!arc->removed && !arc->to->index)
            vertex = vertex_enter(graph, arc->to, vertex);
        else if (!arc->removed && !arc->to->component)
            vertex->lowest = MIN(vertex->lowest, arc->to->index);
    }
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Breaking one reader frees nothing while others read. The youngest hold has the least work to lose. */
static int by_break_order(const void *left, const void *right) {
    const struct wait_edge *a = (*(struct arc *const *)left)->edge, *b = (*(struct arc *const *)right)->edge;
    if (a->deadlock != b->deadlock)
        return COMPARE(a->deadlock, b->deadlock);
    int shared = COMPARE(a->mode == MODE_SHARED, b->mode == MODE_SHARED);
    return shared ? shared : COMPARE(b->arrival, a->arrival);
}

static int by_display_order(const void *left, const void *right) {
    const struct wait_edge *a = left, *b = right;
    if (a->deadlock != b->deadlock)
        return COMPARE(a->deadlock - 1, b->deadlock - 1);
    return a->order != b->order ? COMPARE(a->order, b->order) : COMPARE(a->waiting, b->waiting);
}

/* Returns how many deadlocks there are, and numbers them without gaps. */
static uint32_t breaks_choose(struct graph *graph, struct arc *arcs, size_t count) {
    struct arc **cyclic = memory_new((count + 1) * sizeof(struct arc *));
    size_t cyclic_count = 0;
    for (struct arc *arc = arcs; arc < arcs + count; arc++)
        if (!arc->removed && arc->from->component == arc->to->component) {
            arc->edge->deadlock = arc->from->component;
            arc->edge->order = (arc->edge->waiting ? arc->from : arc->to)->index;
            cyclic[cyclic_count++] = arc;
        }
    qsort(cyclic, cyclic_count, sizeof(struct arc *), by_break_order);
    uint32_t deadlocks = 0;
    for (size_t i = 0; i < cyclic_count; i++) {
        struct arc *arc = cyclic[i];
        deadlocks += !i || arc->from->component != cyclic[i - 1]->from->component;
        arc->edge->deadlock = deadlocks;
        arc->edge->to_break = !arc->removed && !arc->edge->waiting;
        if (arc->edge->to_break)
            arc_remove(graph, arc);
        removals_follow(graph);
    }
    free(cyclic);
    return deadlocks;
}

uint32_t wait_graph_solve(struct wait_edge *edges, size_t count) {
    if (!count)
        return 0;
    struct graph graph = {.vertices = memory_new(2 * count * sizeof *graph.vertices)};
    struct arc *arcs = memory_new(count * sizeof *arcs);
    table_init(&graph.tasks);
    table_init(&graph.names);
    for (size_t i = 0; i < count; i++)
        arc_add(&graph, &arcs[i], &edges[i]);
    for (size_t i = 0; i < graph.vertex_count; i++)
        vertex_unblock(&graph, &graph.vertices[i]);
    removals_follow(&graph);
    for (size_t i = 0; i < graph.vertex_count; i++)
        if (!graph.vertices[i].index)
            components_find(&graph, &graph.vertices[i]);
    uint32_t deadlocks = breaks_choose(&graph, arcs, count);
    table_destroy(&graph.tasks);
    table_destroy(&graph.names);
    free(graph.vertices);
    free(arcs);
    if (deadlocks)
        qsort(edges, count, sizeof *edges, by_display_order);
    return deadlocks;
}
