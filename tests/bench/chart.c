/* A bar chart of ratios, as SVG. The scale is logarithmic and bars start at 1, so a loss points left. */
#include "tests/bench/chart.h"

#include "tests/support/rig.h"

#include <math.h>

enum { WIDTH = 800, TOP = 62, ROW_HEIGHT = 20, LABELS_END = 200, AXIS_START = 250, DOUBLING_WIDTH = 60 };
enum { EXPONENT_MIN = -2, EXPONENT_MAX = 6 };

static double position(double ratio) {
    return AXIS_START + (fmin(fmax(log2(ratio), EXPONENT_MIN), EXPONENT_MAX) - EXPONENT_MIN) * DOUBLING_WIDTH;
}

void chart_add(struct chart *chart, const char *name, double ratio) {
    int top = TOP + chart->count++ * ROW_HEIGHT;
    double from = position(fmin(ratio, 1)), to = position(fmax(ratio, 1));
    chart->bars = text("%s<text x='%d' y='%d' text-anchor='end'>%s</text>\n"
                       "<rect x='%.1f' y='%d' width='%.1f' height='14' fill='%s'/>\n"
                       "<text x='%d' y='%d' text-anchor='end' font-weight='bold'>%.*f×</text>\n",
                       chart->bars ? chart->bars : "", LABELS_END, top + 11, name, from, top, to - from,
                       ratio >= 1 ? "#3b82c4" : "#d9822b", WIDTH - 12, top + 11, ratio < 10 ? 2 : 1, ratio);
}

void chart_write(const struct chart *chart, const char *path) {
    int height = TOP + chart->count * ROW_HEIGHT + 10;
    const char *grid = "";
    for (int exponent = EXPONENT_MIN; exponent <= EXPONENT_MAX; exponent++) {
        double ratio = exp2(exponent);
        grid = text("%s<path d='M%.0f %dV%d' stroke='%s'/>"
                    "<text x='%.0f' y='%d' text-anchor='middle' fill='#666'>%g×</text>\n",
                    grid, position(ratio), TOP - 6, height - 10, exponent ? "#e3e3e3" : "#888",
                    position(ratio), TOP - 12, ratio);
    }
    file_write(path,
               text("<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
                    "font-family='sans-serif' font-size='12' fill='#222'>\n"
                    "<rect width='100%%' height='100%%' fill='#fff'/>\n"
                    "<text x='12' y='24' font-size='14'>Cycles a second through lockd, as a multiple of "
                    "calling Redis directly</text>\n%s%s</svg>\n",
                    WIDTH, height, WIDTH, height, grid, chart->bars ? chart->bars : ""));
}
