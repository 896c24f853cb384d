"""What readers might write: typical mistakes with the hint that each must get, and other solutions
that must pass."""

# The exercise, a piece of its solution, what replaces that, and a piece of the hint.
MISTAKES = [
    ("dense", "w.columns()", "w.c", "you stopped after c columns"),
    ("dense", "o < w.n", "o <= w.n", "y(0, 4) is out of bounds"),
    ("dense", "w.columns()", "w.columns() + 1", "y(0, 0) differs"),
    ("dense", "y(n, o)", "y(o, n)", "y(3, 0) is out of bounds"),
    ("dense", "++o", "o += 0", "does not end"),
    ("softmax", " - largest", " - 0 * largest", "exp() overflowed"),
    ("softmax", " / sum", "", "Divide each row by its own sum"),
    ("softmax", "z.row(n), z.row(n) + z.c", "z.row(0), z.row(z.n)", "its own largest logit"),
    (
        "dense_grad_weight",
        "add_scaled(dy(n, o), x.row(n), dw.row(o), dw.columns());",
        "for (int i = 0; i < x.columns(); ++i) dw(o, i) = dy(n, o) * x(n, i);",
        "you overwrote dw",
    ),
    ("dense_grad_weight", "dy(n, o)", "dy(n, o) / dy.n", "mean over the batch"),
    ("dense_grad_weight", "dw.columns()", "dw.columns() + 1", "you wrote out of bounds"),
    ("conv", "+=", "=", "you overwrote y"),
    ("conv", "w(f, u, v, c)", "w(f, w.h - 1 - u, w.w - 1 - v, c)", "you flipped the filter"),
    ("conv", "i < y.h", "i < x.h", "is out of bounds"),
    ("conv", "i < y.h", "i < x.h - w.h", "check the bounds of your loops"),
    ("conv", "x(n, i + u, j + v, c)", "x.data[1 << 30]", "crashed"),
    ("conv_grad_input", "n < dy.n", "n < 1", "only the first sample"),
    ("conv_grad_input", "i + u", "i", "dx(0, 0, 0, 0) differs"),
    ("maxpool_grad", "+= dy(n, i, j, c)", "= window_max(x, n, i, j, c)", "x's value"),
    (
        "maxpool_grad",
        "dx[&window_max(x, n, i, j, c) - x.data]",
        "for (int u : {2 * i, 2 * i + 1}) for (int v : {2 * j, 2 * j + 1})"
        " if (x(n, u, v, c) == window_max(x, n, i, j, c)) dx(n, u, v, c)",
        "several elements of a window",
    ),
    ("differentiate", "gradients[x] != none", "false", "Do not overwrite its gradient"),
    ("differentiate", "{gradients[x], dx}", "{dx, dx}", "the earlier one and the new share"),
    ("differentiate", "(graph.size(), none)", "(graph.size(), 0)", "Start every entry at none"),
    ("differentiate", "v = y; v >= 0; --v", "v = 0; v <= y; ++v", "from y down to 0"),
    ("differentiate", "gradients[v] == none || ", "", "skip those whose gradient is none"),
    ("differentiate", " || !graph[x].needs_gradient", "", "which needs none"),
    (
        "differentiate",
        "for (int k = 0; k < std::ssize(graph[v].inputs);",
        "if (const Node& node = graph[v]; true) for (int k = 0; k < std::ssize(node.inputs);",
        "kept a reference",
    ),
    ("differentiate", "continue;", "break;", "after an input that needs no gradient"),
    ("differentiate", "add, graph[x].shape", "add, graph[v].shape", "must have the shape"),
    (
        "differentiate",
        "k < std::ssize(graph[v].inputs)",
        "k < 2 && !graph[v].inputs.empty()",
        "crashed",
    ),
    ("live_ranges", "? 0 : v", "? v : v", "live from step 0"),
    ("live_ranges", "std::max(blocks[x].last, v)", "v", "an output is live to the end"),
    ("live_ranges", "blocks(steps)", "blocks", "crashed"),
    ("place_in_arena", "last < ", "last <= ", "still live in its last step"),
    ("place_in_arena", "continue;", "{}", "Reuse the memory"),
    ("place_in_arena", "std::max(end, block->offset + size)", "size", "outside the arena"),
    ("im2col", "&x(n,", "&x(0,", "you copied x(0, 0, 0, 0) where x(1, 0, 0, 0) belongs"),
    ("im2col", "patches.w * x.c", "patches.w", "you did not fill all of patches"),
    ("adam", " / square_correction", "", "bias correction of the square"),
    ("adam", "-= rate", "+= rate", "uphill"),
    ("adam", " + 1e-8F", "", "you left out epsilon"),
    ("summarize", "mean[best], entropy(mean)", "mean[best], mean_entropy", "mean of the entropies"),
    ("summarize", "1.0F / passes.size()", "1", "did not divide"),
]

# The exercise, and a correct body that differs from the runtime's.
OTHER_SOLUTIONS = [
    (
        "dense",
        """for (int i = 0; i < y.size(); ++i)
             y[i] = std::inner_product(&x(i / y.c, 0), &x(i / y.c, x.columns()),
                                       w.row(i % y.c), 0.0);""",
    ),
    (
        "softmax",
        """for (int n = 0; n < z.n; ++n)
             for (int c = 0; c < z.c; ++c) {
               double sum = 0;
               for (int k = 0; k < z.c; ++k) sum += std::exp(1.0 * z(n, k) - z(n, c));
               p(n, c) = 1 / sum;
             }""",
    ),
    (
        "conv_grad_input",
        """for (int n = 0; n < dx.n; ++n) for (int a = 0; a < dx.h; ++a)
           for (int b = 0; b < dx.w; ++b) for (int c = 0; c < dx.c; ++c) {
             double sum = 0;
             for (int f = 0; f < w.n; ++f) for (int u = 0; u < w.h; ++u)
             for (int v = 0; v < w.w; ++v)
               if (a >= u && a - u < dy.h && b >= v && b - v < dy.w)
                 sum += dy(n, a - u, b - v, f) * w(f, u, v, c);
             dx(n, a, b, c) = sum;
           }""",
    ),
    (
        "differentiate",
        """std::vector<Value> g(graph.size(), none);
           g[y] = dy;
           for (Value v = graph.size() - 1; v >= 0; --v) {
             const Node node = graph[v];
             for (int k = node.inputs.size() - 1; k >= 0 && g[v] != none; --k) {
               const Value x = node.inputs[k];
               if (!graph[x].needs_gradient) continue;
               const Value dx = input_gradient(graph, v, k, g[v]);
               g[x] = g[x] == none ? dx : emit(graph, add, graph[dx].shape, {dx, g[x]});
             }
           }
           g.resize(graph.size(), none);
           return g;""",
    ),
    (
        "place_in_arena",
        """int end = 0;
           for (int i = 0; i < std::ssize(blocks); ++i) {
             Block& a = blocks[i];
             for (int j = 0; j < i; ++j)
               if (const Block b = blocks[j]; a.first <= b.last && b.first <= a.last &&
                   a.offset < b.offset + b.size && b.offset < a.offset + a.size)
                 a.offset = b.offset + b.size, j = -1;
             end = std::max(end, a.offset + a.size);
           }
           return end;""",
    ),
    (
        "im2col",
        """int p = 0;
           for (int i = 0; i + patches.h <= x.h; ++i)
             for (int j = 0; j + patches.w <= x.w; ++j, ++p)
               for (int u = 0; u < patches.h; ++u)
                 for (int k = 0; k < patches.w * x.c; ++k)
                   patches(p, u, 0, k) = x(n, i + u, j, k);""",
    ),
    (
        "adam",
        """for (int i = 0; i < gradient.size(); ++i) {
             const float g = gradient[i], b1 = 0.9F, b2 = 0.999F;
             const float m = weight.mean[i] = b1 * weight.mean[i] + (1 - b1) * g;
             const float s = weight.square[i] = b2 * weight.square[i] + (1 - b2) * g * g;
             weight.values[i] -= rate * m / (1 - powf(b1, step)) /
                                 (std::sqrt(s / (1 - powf(b2, step))) + 1e-8F);
           }""",
    ),
]
