/* A bar chart of ratios, as SVG. */
#ifndef LOCKD_BENCH_CHART_H
#define LOCKD_BENCH_CHART_H

struct chart {
    int count;
    const char *bars; /* their SVG so far */
};

void chart_add(struct chart *chart, const char *name, double ratio);
void chart_write(const struct chart *chart, const char *path);

#endif
