/* Importers of elementwise ops. */
#include <math.h>

#include "formats/onnx/import.h"

static wn_view plain(wn_importer *n) {
    return wn_graph_map(n->graph, (wn_call){n->op, n->inputs, (int)n->node->input_count});
}

static wn_view variadic(wn_importer *n) {
    wn_view result = n->inputs[0];
    for (size_t i = 1; i < n->node->input_count; i++)
        result = wn_graph_binary(n->graph, n->op, result, n->inputs[i]);
    return result;
}

static wn_view mean(wn_importer *n) {
    return wn_graph_with_scalar(n->graph, "div", variadic(n), (double)n->node->input_count);
}

static wn_view identity(wn_importer *n) {
    return n->inputs[0];
}

static wn_view dropout(wn_importer *n) {
    wn_onnx_ignore(n, "ratio");
    wn_onnx_ignore(n, "seed");
    const wn_onnx_ints training = wn_onnx_list(n, "training_mode", 2);
    if (training.count > 0 && training.values[0] != 0)
        return wn_onnx_unsupported(n, "training_mode is not supported; export the model for inference");
    if (n->node->output_count > 1) {
        const wn_view one = wn_graph_scalar(n->graph, n->opset < 10 ? wn_view_dtype(n->inputs[0]) : WN_BOOL, 1);
        n->outputs[1] = wn_graph_broadcast(n->graph, one, &n->inputs[0].layout.shape);
    }
    return n->inputs[0];
}

static wn_view cast(wn_importer *n) {
    wn_onnx_ignore(n, "saturate"); /* both concern only 8-bit floats */
    wn_onnx_ignore(n, "round_mode");
    wn_dtype dtype = wn_view_dtype(wn_onnx_input(n, 1));
    const int64_t type = wn_onnx_int(n, "to", 0);
    if (dtype == WN_DTYPE_NONE && !wn_onnx_failed(n))
        wn_graph_check(n->graph, wn_onnx_dtype(type, &dtype, n->graph->error));
    return wn_graph_cast(n->graph, n->inputs[0], dtype);
}

static wn_view power(wn_importer *n) {
    wn_graph *g = n->graph;
    const wn_view x = n->inputs[0], exponent = n->inputs[1];
    const wn_dtype dtype = wn_view_dtype(x);
    double value = 0;
    if (wn_view_elements(exponent) == 1 && wn_view_rank(exponent) <= wn_view_rank(x) &&
        wn_graph_read_scalar(g, exponent, &value)) {
        if (value == 1)
            return x;
        if (value == 2)
            return wn_graph_binary(g, "mul", x, x);
        if (value == 3)
            return wn_graph_binary(g, "mul", wn_graph_binary(g, "mul", x, x), x);
        if (value == 0.5 && wn_dtype_is_float(dtype))
            return wn_graph_unary(g, "sqrt", x);
    }
    const wn_dtype working = wn_dtype_is_float(dtype) ? dtype : WN_F64;
    const wn_view result = wn_graph_binary(g, "pow", wn_graph_cast(g, x, working), wn_graph_cast(g, exponent, working));
    return wn_graph_cast(g, result, dtype);
}

static wn_view modulo(wn_importer *n) {
    wn_graph *g = n->graph;
    const wn_view a = n->inputs[0], b = n->inputs[1];
    if (wn_dtype_is_float(wn_view_dtype(a)))
        return wn_onnx_unsupported(n, "the remainder of floats is not supported");
    const wn_view rest = wn_graph_binary(g, "sub", a, wn_graph_binary(g, "mul", wn_graph_binary(g, "div", a, b), b));
    if (wn_onnx_int(n, "fmod", 0))
        return rest;
    const wn_view opposite =
        wn_graph_select(g, wn_graph_with_scalar(g, "less", b, 0), wn_graph_with_scalar(g, "greater", rest, 0),
                        wn_graph_with_scalar(g, "less", rest, 0));
    return wn_graph_select(g, opposite, wn_graph_binary(g, "add", rest, b), rest);
}

static wn_view clip(wn_importer *n) {
    wn_graph *g = n->graph;
    wn_view x = n->inputs[0], low = wn_onnx_input(n, 1), high = wn_onnx_input(n, 2);
    if (n->opset < 11) {
        low = wn_graph_scalar(g, wn_view_dtype(x), wn_onnx_float(n, "min", -INFINITY));
        high = wn_graph_scalar(g, wn_view_dtype(x), wn_onnx_float(n, "max", INFINITY));
    }
    double min = -INFINITY, max = INFINITY;
    if (wn_view_dtype(x) == WN_F32 && (!low.storage || wn_graph_read_scalar(g, low, &min)) &&
        (!high.storage || wn_graph_read_scalar(g, high, &max)) && min <= max)
        return wn_graph_map(g, (wn_call){"clamp", &x, 1, WN_WITH(WN_FLOAT("min", min), WN_FLOAT("max", max))});
    if (low.storage)
        x = wn_graph_binary(g, "maximum", x, low);
    return high.storage ? wn_graph_binary(g, "minimum", x, high) : x;
}

static wn_view leak(wn_importer *n, float alpha) {
    return wn_graph_map(n->graph, (wn_call){"leaky_relu", n->inputs, 1, WN_WITH(WN_FLOAT("alpha", alpha))});
}

static wn_view leaky_relu(wn_importer *n) {
    return leak(n, wn_onnx_float(n, "alpha", 0.01F));
}

static wn_view prelu(wn_importer *n) {
    double slope = 0;
    const bool single = wn_view_dtype(n->inputs[0]) == WN_F32 && wn_graph_read_scalar(n->graph, n->inputs[1], &slope);
    return single ? leak(n, (float)slope) : plain(n);
}

static wn_view hard_sigmoid(wn_importer *n) {
    const float alpha = wn_onnx_float(n, "alpha", 0.2F), beta = wn_onnx_float(n, "beta", 0.5F);
    return wn_graph_map(n->graph,
                        (wn_call){n->op, n->inputs, 1, WN_WITH(WN_FLOAT("alpha", alpha), WN_FLOAT("beta", beta))});
}

static wn_view gelu(wn_importer *n) {
    const char *const *words = WN_WORDS("none", "tanh");
    const char *approximate = words[wn_onnx_word(n, "approximate", words)];
    return wn_graph_map(n->graph, (wn_call){n->op, n->inputs, 1, WN_WITH(WN_WORD("approximate", approximate))});
}

static wn_view swish(wn_importer *n) {
    const wn_view scaled = wn_graph_with_scalar(n->graph, "mul", n->inputs[0], wn_onnx_float(n, "alpha", 1));
    return wn_graph_binary(n->graph, "mul", n->inputs[0], wn_graph_unary(n->graph, "sigmoid", scaled));
}

/* x where it is positive, and elsewhere alpha * (exp(exponent) - 1). */
static wn_view exponential_unit(wn_importer *n, wn_view exponent, double alpha) {
    wn_graph *g = n->graph;
    const wn_view curve = wn_graph_with_scalar(g, "sub", wn_graph_unary(g, "exp", exponent), 1);
    return wn_graph_select(g, wn_graph_with_scalar(g, "greater", n->inputs[0], 0), n->inputs[0],
                           wn_graph_with_scalar(g, "mul", curve, alpha));
}

static wn_view elu(wn_importer *n) {
    return exponential_unit(n, n->inputs[0], wn_onnx_float(n, "alpha", 1));
}

static wn_view selu(wn_importer *n) {
    const wn_view unit = exponential_unit(n, n->inputs[0], wn_onnx_float(n, "alpha", 1.6732632F));
    return wn_graph_with_scalar(n->graph, "mul", unit, wn_onnx_float(n, "gamma", 1.050701F));
}

static wn_view celu(wn_importer *n) {
    const float alpha = wn_onnx_float(n, "alpha", 1);
    return exponential_unit(n, wn_graph_with_scalar(n->graph, "div", n->inputs[0], alpha), alpha);
}

/* As relu(x) + log(1 + exp(-|x|)), which cannot overflow. */
static wn_view softplus(wn_importer *n) {
    wn_graph *g = n->graph;
    const wn_view decay = wn_graph_unary(g, "exp", wn_graph_unary(g, "neg", wn_graph_unary(g, "abs", n->inputs[0])));
    return wn_graph_binary(g, "add", wn_graph_unary(g, "relu", n->inputs[0]),
                           wn_graph_unary(g, "log", wn_graph_with_scalar(g, "add", decay, 1)));
}

static wn_view mish(wn_importer *n) {
    return wn_graph_binary(n->graph, "mul", n->inputs[0], wn_graph_unary(n->graph, "tanh", softplus(n)));
}

static wn_view softsign(wn_importer *n) {
    const wn_view divisor = wn_graph_with_scalar(n->graph, "add", wn_graph_unary(n->graph, "abs", n->inputs[0]), 1);
    return wn_graph_binary(n->graph, "div", n->inputs[0], divisor);
}

static wn_view thresholded_relu(wn_importer *n) {
    const wn_view x = n->inputs[0];
    const wn_view above = wn_graph_with_scalar(n->graph, "greater", x, wn_onnx_float(n, "alpha", 1));
    return wn_graph_select(n->graph, above, x, wn_graph_scalar(n->graph, wn_view_dtype(x), 0));
}

static wn_view sign(wn_importer *n) {
    wn_graph *g = n->graph;
    const wn_view x = n->inputs[0];
    const wn_view one = wn_graph_scalar(g, wn_view_dtype(x), 1), minus_one = wn_graph_scalar(g, wn_view_dtype(x), -1);
    return wn_graph_select(g, wn_graph_with_scalar(g, "greater", x, 0), one,
                           wn_graph_select(g, wn_graph_with_scalar(g, "less", x, 0), minus_one, x));
}

/* Adding the least number whose neighbours are 1 apart rounds halves to even. */
static wn_view round_to_even(wn_importer *n) {
    wn_graph *g = n->graph;
    const wn_view x = n->inputs[0], size = wn_graph_unary(g, "abs", x);
    const double whole = wn_view_dtype(x) == WN_F32 ? 0x1p23 : 0x1p52;
    const wn_view rounded = wn_graph_with_scalar(g, "sub", wn_graph_with_scalar(g, "add", size, whole), whole);
    const wn_view with_sign = wn_graph_binary(g, "mul", rounded, sign(n));
    return wn_graph_select(g, wn_graph_with_scalar(g, "less", size, whole), with_sign, x);
}

static wn_view is_nan(wn_importer *n) {
    return wn_graph_unary(n->graph, "logical_not", wn_graph_binary(n->graph, "equal", n->inputs[0], n->inputs[0]));
}

static wn_view is_infinite(wn_importer *n) {
    /* Nothing equals NaN. */
    const double high = wn_onnx_int(n, "detect_positive", 1) ? INFINITY : NAN;
    const double low = wn_onnx_int(n, "detect_negative", 1) ? -INFINITY : NAN;
    return wn_graph_binary(n->graph, "logical_or", wn_graph_with_scalar(n->graph, "equal", n->inputs[0], high),
                           wn_graph_with_scalar(n->graph, "equal", n->inputs[0], low));
}

const wn_onnx_row wn_onnx_elementwise[] = {
    {"Abs", plain, 1, 1, "abs"},
    {"Add", plain, 2, 2, "add"},
    {"And", plain, 2, 2, "logical_and"},
    {"Cast", cast, 1, 1},
    {"CastLike", cast, 2, 2},
    {"Ceil", plain, 1, 1, "ceil"},
    {"Celu", celu, 1, 1},
    {"Clip", clip, 1, 3},
    {"Div", plain, 2, 2, "div"},
    {"Dropout", dropout, 1, 3},
    {"Elu", elu, 1, 1},
    {"Equal", plain, 2, 2, "equal"},
    {"Erf", plain, 1, 1, "erf"},
    {"Exp", plain, 1, 1, "exp"},
    {"Floor", plain, 1, 1, "floor"},
    {"Gelu", gelu, 1, 1, "gelu"},
    {"Greater", plain, 2, 2, "greater"},
    {"GreaterOrEqual", plain, 2, 2, "greater_equal"},
    {"HardSigmoid", hard_sigmoid, 1, 1, "hard_sigmoid"},
    {"HardSwish", plain, 1, 1, "hard_swish"},
    {"Identity", identity, 1, 1},
    {"IsInf", is_infinite, 1, 1},
    {"IsNaN", is_nan, 1, 1},
    {"LeakyRelu", leaky_relu, 1, 1},
    {"Less", plain, 2, 2, "less"},
    {"LessOrEqual", plain, 2, 2, "less_equal"},
    {"Log", plain, 1, 1, "log"},
    {"Max", variadic, 1, WN_ONNX_VARIADIC, "maximum"},
    {"Mean", mean, 1, WN_ONNX_VARIADIC, "add"},
    {"Min", variadic, 1, WN_ONNX_VARIADIC, "minimum"},
    {"Mish", mish, 1, 1},
    {"Mod", modulo, 2, 2},
    {"Mul", plain, 2, 2, "mul"},
    {"Neg", plain, 1, 1, "neg"},
    {"Not", plain, 1, 1, "logical_not"},
    {"Or", plain, 2, 2, "logical_or"},
    {"PRelu", prelu, 2, 2, "prelu"},
    {"Pow", power, 2, 2},
    {"Reciprocal", plain, 1, 1, "reciprocal"},
    {"Relu", plain, 1, 1, "relu"},
    {"Round", round_to_even, 1, 1},
    {"Selu", selu, 1, 1},
    {"Sigmoid", plain, 1, 1, "sigmoid"},
    {"Sign", sign, 1, 1},
    {"Softplus", softplus, 1, 1},
    {"Softsign", softsign, 1, 1},
    {"Sqrt", plain, 1, 1, "sqrt"},
    {"Sub", plain, 2, 2, "sub"},
    {"Sum", variadic, 1, WN_ONNX_VARIADIC, "add"},
    {"Swish", swish, 1, 1},
    {"Tanh", plain, 1, 1, "tanh"},
    {"ThresholdedRelu", thresholded_relu, 1, 1},
    {"Where", plain, 3, 3, "select"},
    {"Xor", plain, 2, 2, "logical_xor"},
    {0},
};
