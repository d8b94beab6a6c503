/* A bar chart of ratios, as SVG. */
#ifndef LOCKD_BENCH_CHART_H
#define LOCKD_BENCH_CHART_H

struct chart {
    int count;
    const char *bars; /* their SVG so far */
};

/* A target of 0 is not drawn. */
void chart_add(struct chart *chart, const char *name, double ratio, double target);
void chart_write(const struct chart *chart, const char *path);

#endif
