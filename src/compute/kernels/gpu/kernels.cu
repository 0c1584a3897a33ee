// The kernels between the vendor's products, one thread for each value of the output, in what CUDA, Metal and C++ share.
//
// Each back end first defines: `Value`, the type in memory; `load` and `store`, to and from float;
// `Wide`, sixteen bytes; GLOBAL, DEVICE and KERNEL. A kernel gets four inputs, `a` to `d`, its
// `output`, the `Sizes` as `s`, and its `index`.

// As in launch.rs. Axes are time, height and width.
struct Sizes {
    unsigned threads, channels;
    unsigned input[3], output[3], window[3], stride[3], padding[3];
    unsigned activation, residual, step;
    float slope;
    unsigned mode, counts[5], strides[2][5];
};

#define GROUP 256

enum { IDENTITY, RELU, RELU6, LEAKY_RELU, SILU, GELU, SIGMOID };
enum { NO_RESIDUAL, BEFORE_ACTIVATION, AFTER_ACTIVATION };

DEVICE float logistic(float x) { return 1.0f / (1.0f + exp(x < -80.0f ? 80.0f : -x)); }

// Written so that a NaN gets through.
DEVICE float activate(Sizes s, float x) {
    switch (s.activation) {
    case RELU: return x < 0.0f ? 0.0f : x;
    case RELU6: return x < 0.0f ? 0.0f : x > 6.0f ? 6.0f : x;
    case LEAKY_RELU: return x < 0.0f ? s.slope * x : x;
    case SILU: return x * logistic(x);
    case GELU: return x * logistic(x * (1.595769f + 0.071354814f * x * x));
    case SIGMOID: return logistic(x);
    default: return x;
    }
}

DEVICE float fused(Sizes s, float sum, GLOBAL const Value *residual, unsigned index) {
    if (s.residual == BEFORE_ACTIVATION) sum += load(residual[index]);
    sum = activate(s, sum);
    if (s.residual == AFTER_ACTIVATION) sum += load(residual[index]);
    return sum;
}

DEVICE Value finished(Sizes s, float sum, GLOBAL const Value *bias, GLOBAL const Value *residual, unsigned index) {
    return store(fused(s, sum + load(bias[index % s.channels]), residual, index));
}

// Where a window starts. In the padding it wraps around, and so fails the same test as past the end.
struct Corner {
    unsigned sample, t, y, x;
};

DEVICE Corner corner_of(Sizes s, unsigned pixel) {
    unsigned row = pixel / s.output[2], frame = row / s.output[1];
    Corner corner = {frame / s.output[0], frame % s.output[0] * s.stride[0] - s.padding[0],
                     row % s.output[1] * s.stride[1] - s.padding[1], pixel % s.output[2] * s.stride[2] - s.padding[2]};
    return corner;
}

#define OUTSIDE 0xFFFFFFFFu

// The index of the first channel of the pixel that one tap reads.
DEVICE unsigned source(Sizes s, Corner corner, unsigned dt, unsigned dy, unsigned dx) {
    unsigned t = corner.t + dt, y = corner.y + dy, x = corner.x + dx;
    if (t >= s.input[0] || y >= s.input[1] || x >= s.input[2]) return OUTSIDE;
    return (((corner.sample * s.input[0] + t) * s.input[1] + y) * s.input[2] + x) * s.channels;
}

#define FOR_EACH_TAP                              \
    for (unsigned dt = 0; dt < s.window[0]; dt++)     \
        for (unsigned dy = 0; dy < s.window[1]; dy++) \
            for (unsigned dx = 0; dx < s.window[2]; dx++)

template <typename Unit> DEVICE Unit patch_value(Sizes s, GLOBAL const Unit *input, unsigned index) {
    unsigned tap = index / s.channels, row = tap / s.window[2], frame = row / s.window[1];
    Corner corner = corner_of(s, frame / s.window[0]);
    unsigned at = source(s, corner, frame % s.window[0], row % s.window[1], tap % s.window[2]);
    if (at == OUTSIDE) return Unit{};
    return input[at + index % s.channels];
}

// The input `a` as (pixels, taps, channels).
KERNEL(patches) {
    if (index < s.threads) output[index] = patch_value<Value>(s, a, index);
}

// The same sixteen bytes at a time, which is what the channels are then counted in.
KERNEL(wide_patches) {
    if (index < s.threads) ((GLOBAL Wide *)output)[index] = patch_value<Wide>(s, (GLOBAL const Wide *)a, index);
}

// The sums `a`, the bias `b` and the residual `c`.
KERNEL(finish) {
    if (index < s.threads) output[index] = finished(s, load(a[index]), b, c, index);
}

// One channel of a window, by weights that are (taps, channels).
DEVICE float window_sum(Sizes s, Corner corner, GLOBAL const Value *input, GLOBAL const Value *weights, unsigned channel) {
    unsigned weight = channel;
    float sum = 0.0f;
    FOR_EACH_TAP {
        unsigned at = source(s, corner, dt, dy, dx);
        if (at != OUTSIDE) sum += load(input[at + channel]) * load(weights[weight]);
        weight += s.channels;
    }
    return sum;
}

// The input `a`, the bias `b`, the residual `c` and the weights `d`.
KERNEL(depthwise) {
    if (index >= s.threads) return;
    output[index] = finished(s, window_sum(s, corner_of(s, index / s.channels), a, d, index % s.channels), b, c, index);
}

KERNEL(max_pool) {
    if (index >= s.threads) return;
    Corner corner = corner_of(s, index / s.channels);
    float largest = -3.4028234e38f;
    FOR_EACH_TAP {
        unsigned at = source(s, corner, dt, dy, dx);
        if (at == OUTSIDE) continue;
        float value = load(a[at + index % s.channels]);
        if (value > largest) largest = value;
    }
    output[index] = store(largest);
}

struct Gates {
    float reset, update, fresh;
    // The state's share of `fresh` before the reset, and the state itself.
    float own_fresh, before;
};

// One unit's, from the input's `share` of a step's gates, and the state's weights and bias. The first step's `state` is not read.
DEVICE Gates gates_of(Sizes s, GLOBAL const Value *share, GLOBAL const Value *weights, GLOBAL const Value *bias,
                      GLOBAL const Value *state, unsigned step, unsigned unit) {
    float given[3], own[3];
    for (unsigned gate = 0; gate < 3; gate++) {
        unsigned row = gate * s.channels + unit;
        given[gate] = load(share[row]);
        own[gate] = load(bias[row]);
        for (unsigned at = 0; step > 0 && at < s.channels; at++) own[gate] += load(weights[row * s.channels + at]) * load(state[at]);
    }
    float reset = logistic(given[0] + own[0]), update = logistic(given[1] + own[1]);
    Gates gates = {reset, update, 2.0f * logistic(2.0f * (given[2] + reset * own[2])) - 1.0f, own[2], step > 0 ? load(state[unit]) : 0.0f};
    return gates;
}

DEVICE Value state_after(Gates gates) { return store(gates.update * (gates.before - gates.fresh) + gates.fresh); }

// The state after one step: from the input's share of the gates `a`, as (samples, steps, 3 channels);
// the state's weights `b` and bias `c`; and the state before, `d`.
KERNEL(gru_step) {
    if (index >= s.threads) return;
    unsigned sample = index / s.channels, row = sample * s.input[0] + s.step;
    output[index] = state_after(gates_of(s, a + row * 3 * s.channels, b, c, d + sample * s.channels, s.step, index % s.channels));
}
