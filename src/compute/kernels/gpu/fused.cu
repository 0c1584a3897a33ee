// The kernels that let a small network run with no product of the vendor's. This follows kernels.cu.
//
// A GROUP_KERNEL's threads work together, GROUP at a time. Each back end defines SHARED memory; EACH_LANE, a block
// that every `lane` runs and then waits for the others after; and OWNERS and OWN, which give each lane its own
// row of an array that outlasts those blocks.

#define TILE 32
// The outputs of one pixel that a lane sums.
#define RUN (TILE * TILE / GROUP)

enum { WINDOWS, GATED, SEPARABLE, LINEAR };

// The value at one `depth` of a pixel's row of the left matrix.
DEVICE float left_value(Sizes s, Corner corner, GLOBAL const Value *input, GLOBAL const Value *other, unsigned depth) {
    unsigned taps = s.window[0] * s.window[1] * s.window[2];
    if (s.mode == SEPARABLE) {
        s.activation = s.counts[4];
        return activate(s, window_sum(s, corner, input, other, depth) + load(other[taps * s.channels + depth]));
    }
    unsigned at, channel = depth;
    if (taps == 1) {
        at = source(s, corner, 0, 0, 0);
    } else {
        unsigned tap = depth / s.channels, row = tap / s.window[2];
        channel -= tap * s.channels;
        at = source(s, corner, row / s.window[1], row % s.window[1], tap % s.window[2]);
    }
    if (at == OUTSIDE) return 0.0f;
    return load(input[at + channel]) * (s.mode == GATED ? load(other[corner.sample * s.channels + channel]) : 1.0f);
}

// A dense convolution as a product, a square of it for each group. The input is `a` and the residual `c`. The rows of `b`
// are the weights and then the vectors: a bias, and any slopes. `d` is the gates, or a depthwise convolution that comes
// first. A linear layer has weights of (outputs, depth), and any bias in `d`.
// Counts: pixels, depth, outputs, vectors, and the depthwise activation.
GROUP_KERNEL(convolve) {
    SHARED Corner corners[TILE];
    SHARED float left[TILE][TILE + 1], right[TILE][TILE + RUN];
    float sums[OWNERS][RUN];
    unsigned pixels = s.counts[0], depth = s.counts[1], outputs = s.counts[2], across = (outputs + TILE - 1) / TILE;
    unsigned first_pixel = index / GROUP / across * TILE, first_output = index / GROUP % across * TILE;
    EACH_LANE {
        if (lane < TILE) corners[lane] = corner_of(s, first_pixel + lane);
        for (unsigned at = 0; at < RUN; at++) sums[OWN][at] = 0.0f;
    }
    for (unsigned start = 0; start < depth; start += TILE) {
        EACH_LANE {
            // Neighbouring lanes read neighbouring values.
            for (unsigned x = lane % TILE, y = lane / TILE; y < TILE; y += GROUP / TILE) {
                left[y][x] = first_pixel + y < pixels && start + x < depth ? left_value(s, corners[y], a, d, start + x) : 0.0f;
                unsigned row = s.mode == LINEAR ? x : y, column = s.mode == LINEAR ? y : x;
                unsigned at = s.mode == LINEAR ? (first_output + column) * depth + start + row
                                               : (start + row) * outputs + first_output + column;
                right[row][column] = start + row < depth && first_output + column < outputs ? load(b[at]) : 0.0f;
            }
        }
        EACH_LANE {
            for (unsigned row = 0; row < TILE; row++)
                for (unsigned at = 0; at < RUN; at++) sums[OWN][at] += left[lane * RUN / TILE][row] * right[row][lane * RUN % TILE + at];
        }
    }
    GLOBAL const Value *vectors = s.mode == LINEAR ? d : b + depth * outputs;
    EACH_LANE {
        unsigned pixel = first_pixel + lane * RUN / TILE, first = first_output + lane * RUN % TILE;
        for (unsigned at = 0; at < RUN; at++) {
            if (pixel >= pixels || first + at >= outputs) continue;
            unsigned to = pixel * outputs + first + at;
            float value = fused(s, sums[OWN][at] + (s.counts[3] > 0 ? load(vectors[first + at]) : 0.0f), c, to);
            output[to] = store(s.counts[3] > 1 && value < 0.0f ? value * load(vectors[outputs + first + at]) : value);
        }
    }
}

// A copy of the view `a`, in mode 1 plus the view `b`. The counts and strides start with the last axis.
KERNEL(combine) {
    if (index >= s.threads) return;
    unsigned rest = index, first = 0, second = 0;
    for (unsigned axis = 0; axis < 5; axis++) {
        first += rest % s.counts[axis] * s.strides[0][axis];
        second += rest % s.counts[axis] * s.strides[1][axis];
        rest /= s.counts[axis];
    }
    output[index] = s.mode == 1 ? store(load(a[first]) + load(b[second])) : a[first];
}

KERNEL(widen) {
    if (index < s.threads) ((GLOBAL float *)output)[index] = load(a[index]);
}

KERNEL(narrow) {
    if (index < s.threads) output[index] = store(((GLOBAL const float *)a)[index]);
}

// The channels of `a` to `d`, which the counts give, and then zeros.
KERNEL(join) {
    if (index >= s.threads) return;
    unsigned channel = index % s.channels, part = 0;
    for (; part < 4 && channel >= s.counts[part]; part++) channel -= s.counts[part];
    GLOBAL const Value *from = part == 0 ? a : part == 1 ? b : part == 2 ? c : d;
    output[index] = part < 4 ? from[index / s.channels * s.counts[part] + channel] : store(0.0f);
}

#define SUMMED_COLUMNS 8

enum { MEAN, WEIGHED, BY_TAP };

// The sums of the rows of each matrix of `a`, as floats: evenly, or by the weights `b`. By tap, a matrix is that tap of
// every window of `a`, times the gradient `b`. Counts: rows.
GROUP_KERNEL(sum_rows) {
    SHARED float sums[GROUP];
    unsigned rows = s.counts[0], across = (s.channels + SUMMED_COLUMNS - 1) / SUMMED_COLUMNS;
    unsigned matrix = index / GROUP / across, first = index / GROUP % across * SUMMED_COLUMNS;
    EACH_LANE {
        unsigned column = first + lane % SUMMED_COLUMNS;
        float sum = 0.0f;
        for (unsigned row = lane / SUMMED_COLUMNS; row < rows && column < s.channels; row += GROUP / SUMMED_COLUMNS) {
            if (s.mode == BY_TAP) {
                unsigned line = matrix / s.window[2];
                unsigned at = source(s, corner_of(s, row), line / s.window[1], line % s.window[1], matrix % s.window[2]);
                if (at != OUTSIDE) sum += load(a[at + column]) * load(b[row * s.channels + column]);
            } else {
                sum += load(a[(matrix * rows + row) * s.channels + column]) * (s.mode == WEIGHED ? load(b[row]) : 1.0f);
            }
        }
        sums[lane] = sum;
    }
    EACH_LANE {
        if (lane >= SUMMED_COLUMNS || first + lane >= s.channels) continue;
        float sum = 0.0f;
        for (unsigned at = lane; at < GROUP; at += SUMMED_COLUMNS) sum += sums[at];
        ((GLOBAL float *)output)[matrix * s.channels + first + lane] = s.mode == MEAN ? sum / rows : sum;
    }
}

// The slope is the epsilon.
KERNEL(layer_norm) {
    if (index >= s.threads) return;
    GLOBAL const Value *row = a + index / s.channels * s.channels;
    float mean = 0.0f, squares = 0.0f;
    for (unsigned at = 0; at < s.channels; at++) mean += load(row[at]);
    mean /= s.channels;
    for (unsigned at = 0; at < s.channels; at++) squares += (load(row[at]) - mean) * (load(row[at]) - mean);
    output[index] = store((load(a[index]) - mean) / sqrt(squares / s.channels + s.slope));
}

// The queries `a`, keys `b` and values `c`, in one pass that rescales whenever a likeness is the greatest yet.
// Counts: heads, queries, keys, and the width of a head's key.
KERNEL(attend) {
    if (index >= s.threads) return;
    unsigned heads = s.counts[0], keys = s.counts[2], width = s.counts[3];
    unsigned query = index / s.channels, channel = index % s.channels, head = channel / (s.channels / heads);
    float greatest = -3.4028234e38f, total = 0.0f, sum = 0.0f;
    for (unsigned first = query / s.counts[1] * keys, key = first; key < first + keys; key++) {
        float likeness = 0.0f;
        for (unsigned at = 0; at < width; at++)
            likeness += load(a[(query * heads + head) * width + at]) * load(b[(key * heads + head) * width + at]);
        likeness /= sqrt((float)width);
        float next = likeness > greatest ? likeness : greatest, kept = exp(greatest - next), share = exp(likeness - next);
        total = total * kept + share;
        sum = sum * kept + share * load(c[key * s.channels + channel]);
        greatest = next;
    }
    output[index] = store(sum / total);
}

// Every step of one sample for each group, from what `gru_step` takes.
GROUP_KERNEL(gru) {
    for (unsigned step = 0; step < s.input[0]; step++) {
        unsigned row = index / GROUP * s.input[0] + step;
        GLOBAL const Value *before = output + (step > 0 ? row - 1 : row) * s.channels;
        EACH_LANE {
            for (unsigned unit = lane; unit < s.channels; unit += GROUP)
                output[row * s.channels + unit] = state_after(gates_of(s, a + row * 3 * s.channels, b, c, before, step, unit));
        }
    }
}
