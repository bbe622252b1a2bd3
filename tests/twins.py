"""A plain float64 twin of each kernel, written from the formulas, and the random models to try them on."""

import numpy as np
from scipy.special import logsumexp, ndtri, softmax

from samevoice.gmm import Gmm


def random_gmm(components, dims, seed=0, spread=4):
    """Its components overlap, so that a frame has several posteriors that count."""
    rng = np.random.default_rng(seed)
    return Gmm(
        rng.dirichlet(np.full(components, 10.0)),
        spread / dims**0.5 * rng.normal(size=(components, dims)) + rng.normal(size=dims),
        np.exp(0.3 * rng.normal(size=(components, dims))),
    )


def sample(model, frames, seed=1):
    rng = np.random.default_rng(seed)
    weights = model.weights.astype(float)
    chosen = rng.choice(model.num_components, frames, p=weights / weights.sum())
    noise = rng.normal(size=(frames, model.dims))
    return (model.means[chosen] + np.sqrt(model.variances[chosen]) * noise).astype(np.float32)


def noise(frames, dims, seed=2):
    return np.random.default_rng(seed).normal(1, 2, (frames, dims)).astype(np.float32)


def mfcc(options, samples):
    """Cepstra with their own c0, and log energies."""
    size, filters = options.frame_samples, options.num_filters
    frames = np.lib.stride_tricks.sliding_window_view(32768.0 * samples.astype(float), size)
    frames = frames[:: options.shift_samples]
    frames = frames - frames.mean(axis=1, keepdims=True)
    emphasized = frames - options.preemphasis * np.column_stack([frames[:, 0], frames[:, :-1]])
    taper = {"povey": np.hanning(size) ** 0.85, "hamming": np.hamming(size), "hann": np.hanning(size)}
    padded = 2 ** int(np.ceil(np.log2(size)))
    power = abs(np.fft.rfft(emphasized * taper[options.taper], padded)) ** 2

    def mel(hertz):
        return 1127 * np.log(1 + hertz / 700)

    def floored_log(values):
        return np.log(np.maximum(values, np.finfo(np.float32).eps))

    edges = np.linspace(mel(options.low_hz), mel(options.high_hz or options.sample_rate / 2), filters + 2)
    bins = mel(np.fft.rfftfreq(padded, 1 / options.sample_rate))
    bank = np.array([np.interp(bins, edges[f : f + 3], [0, 1, 0]) for f in range(filters)])
    order = np.arange(options.num_ceps)
    cosines = np.cos(np.pi / filters * np.outer(np.arange(filters) + 0.5, order))
    cepstra = floored_log(power @ bank.T) @ (cosines / np.linalg.norm(cosines, axis=0))
    if options.lifter:
        cepstra *= 1 + options.lifter / 2 * np.sin(np.pi * order / options.lifter)
    return cepstra, floored_log((frames**2).sum(axis=1))


def windows(frames, length):
    """Each frame, with the window around it."""
    frames = np.asarray(frames, float)
    for t, frame in enumerate(frames):
        start = min(max(t - length // 2, 0), max(len(frames) - length, 0))
        yield frame, frames[start : start + length]


def sliding_cms(frames, length, normalize_variance=False):
    return np.array(
        [
            (frame - window.mean(axis=0)) / (np.maximum(window.std(axis=0), 1e-5) if normalize_variance else 1)
            for frame, window in windows(frames, length)
        ]
    )


def warp(frames, length):
    shares = [((window < x).mean(axis=0) + (window == x).mean(axis=0) / 2) for x, window in windows(frames, length)]
    return ndtri(shares)


def fir(frames, taps):
    frames, times = np.asarray(frames, float), np.arange(len(frames))
    return sum(tap * frames[np.clip(times + j - len(taps) // 2, 0, len(frames) - 1)] for j, tap in enumerate(taps))


def rasta(frames, pole):
    result = fir(frames, [-0.2, -0.1, 0, 0.1, 0.2])
    for t in range(1, len(result)):
        result[t] += pole * result[t - 1]
    return result


def add_deltas(frames, order):
    taps, parts = [1.0], []
    for _ in range(order + 1):
        parts.append(fir(frames, taps))
        taps = np.convolve(taps, [-0.2, -0.1, 0, 0.1, 0.2])
    return np.hstack(parts)


def with_pauses(speech, positions, longest=60):
    before = np.maximum.accumulate(np.where(speech, positions, -np.inf))
    after = np.minimum.accumulate(np.where(speech, positions, np.inf)[::-1])[::-1]
    return after - before <= longest


def speech_threshold(log_energy):
    audible = log_energy > -15
    if not audible.any():
        return np.inf
    peak, floor = np.sort(log_energy[audible])[-10:][0], np.quantile(log_energy[audible], 0.05, method="nearest")
    loud = log_energy >= min(peak, max(peak - 5, (floor + peak) / 2))
    stretches = with_pauses(loud, np.arange(len(loud)), 120) & audible
    low, high = np.quantile(log_energy[stretches], [0.05, 0.95], method="nearest")
    return max(low + 0.25 * (high - low), high - 8)


def varies_like_speech(cepstra, log_energy, filters):
    if len(log_energy) < 20:
        return False
    tracks = np.column_stack([log_energy, cepstra[:, 1:7]])[: len(log_energy) // 5 * 5]
    low, high = np.quantile(tracks.reshape(-1, 5, tracks.shape[1]).mean(axis=1), [0.25, 0.75], axis=0, method="nearest")
    shape = np.linalg.norm(high[1:] - low[1:]) / np.sqrt(filters)
    return (
        high[0] - low[0] > 0.45 and shape > 0.45 and np.quantile(abs(np.diff(log_energy)), 0.5, method="nearest") > 0.03
    )


def band_details(samples):
    """For frames of 512 at 16 kHz: the products of the spectrum's detail at f and at 8 kHz - f."""
    frames = samples[: len(samples) // 512 * 512].reshape(-1, 512).astype(np.float64)
    power = abs(np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * np.hanning(512) ** 0.85)) ** 2
    low, high = (np.diff(side) / (side[:, 1:] + side[:, :-1]) for side in (power[:, 16:97], power[:, 240:159:-1]))
    return np.stack([low * low, high * high, low * high], axis=2).sum(axis=1)


def log_densities(model, frames):
    """(frames, components): log(weight · N(x))."""
    frames = np.asarray(frames, float)
    weights, means, variances = (part.astype(float) for part in (model.weights, model.means, model.variances))
    distances = [((frames - mean) ** 2 / variance).sum(axis=1) for mean, variance in zip(means, variances, strict=True)]
    with np.errstate(divide="ignore"):
        return np.log(weights) - 0.5 * (np.transpose(distances) + np.log(2 * np.pi * variances).sum(axis=1))


def log_likelihood(model, frames):
    return logsumexp(log_densities(model, frames), axis=1)


def posteriors(model, frames):
    return softmax(log_densities(model, frames), axis=1)


def accumulate(model, frames):
    shares, frames = posteriors(model, frames), np.asarray(frames, float)
    return shares.sum(axis=0), shares.T @ frames, shares.T @ frames**2


def ratios(ubm, speakers, frames, shortlist):
    """(frames, speakers), over each frame's shortlisted components."""
    background, *sides = (
        logsumexp(np.take_along_axis(log_densities(model, frames), shortlist, axis=1), axis=1)
        for model in [ubm, *speakers]
    )
    return np.transpose(sides) - background[:, None]


def upper_mean(scores, iterations):
    """EM for two Gaussians, which start one deviation to either side of the mean."""
    scores = np.asarray(scores, float)[:, None]
    weights, variances = np.ones(2), np.full(2, scores.var())
    means = scores.mean() + np.array([-1, 1]) * scores.std()
    for _ in range(iterations):
        shares = softmax(np.log(weights) - 0.5 * (np.log(variances) + (scores - means) ** 2 / variances), axis=1)
        weights = shares.sum(axis=0)
        means = (shares * scores).sum(axis=0) / weights
        variances = np.maximum((shares * (scores - means) ** 2).sum(axis=0) / weights, 0.01 * scores.var())
    return means.max()


def fmllr_statistics(model, frames, aligned):
    """K and each G_i."""
    shares, extended = posteriors(model, aligned), np.column_stack([frames, np.ones(len(frames))])
    precisions = 1 / model.variances.astype(float)
    quadratic = [(extended.T * weights) @ extended for weights in (shares @ precisions).T]
    return (shares @ (model.means * precisions)).T @ extended, np.array(quadratic)


def update_rows(count, linear, quadratic, sweeps):
    dims = len(linear)
    rows = np.eye(dims, dims + 1)
    for i in list(range(dims)) * sweeps:
        cofactor, inverse = np.append(np.linalg.inv(rows[:, :-1])[:, i], 0), np.linalg.inv(quadratic[i])
        roots = np.roots([cofactor @ inverse @ cofactor, cofactor @ inverse @ linear[i], -count])
        candidates = [(root * cofactor + linear[i]) @ inverse for root in roots]
        values = [count * np.log(abs(w @ cofactor)) + w @ linear[i] - w @ quadratic[i] @ w / 2 for w in candidates]
        rows[i] = candidates[np.argmax(values)]
    return rows


def ivector_posterior(ubm, loadings, frames):
    """Counts, centered sums, and the mean and covariance of w."""
    counts, sums, _ = accumulate(ubm, frames)
    centered = sums - counts[:, None] * ubm.means
    flat = np.asarray(loadings, float).reshape(ubm.means.size, -1)
    weighted = flat.T / ubm.variances.ravel()
    covariance = np.linalg.inv(np.eye(flat.shape[1]) + (weighted * np.repeat(counts, ubm.dims)) @ flat)
    return counts, centered, covariance @ weighted @ centered.ravel(), covariance


def total_variability_step(ubm, loadings, utterances):
    """One step of EM, then minimum divergence."""
    counts, centered, means, covariances = map(
        np.array, zip(*(ivector_posterior(ubm, loadings, frames) for frames in utterances), strict=True)
    )
    moments = covariances + np.einsum("ui,uj->uij", means, means)
    solved = np.einsum("ukd,ui->kdi", centered, means) @ np.linalg.inv(np.einsum("uk,uij->kij", counts, moments))
    return solved @ np.linalg.cholesky(moments.mean(axis=0))


def relate_to_level(bands):
    levels = np.array([bands[max(t - 50, 0) : t + 51].max() for t in range(len(bands))]).clip(min=-2)
    return np.maximum(bands - levels[:, None] + 6.5, -6.5) * 4 / 13


def clipped_share(samples, shift):
    frames = samples[: len(samples) // shift * shift].reshape(-1, shift)[:, : shift // 16 * 16]
    margins, rank = np.float32(0.06) * np.ptp(frames, axis=1, keepdims=True), max(4, int(0.04 * len(frames)))
    extremes = [np.sort(side.max(axis=1))[-1 - rank] for side in (frames, -frames)]
    return sum(
        np.mean(
            (side > side.max(axis=1, keepdims=True) - margins).mean(axis=1)
            * (abs(side.max(axis=1) - extreme) < 0.06 * sum(extremes))
        )
        for side, extreme in zip((frames, -frames), extremes, strict=True)
    )


def network(layers, frames):
    values = np.asarray(frames, np.float64)[:, :, None]
    for weights, biases, frame_stride, band_stride, dilation, residual in layers:
        taps, bands, inputs, _ = weights.shape
        values = values.reshape(len(values), -1, inputs)
        padded = np.pad(values, [(taps // 2 * dilation,) * 2, (bands // 2,) * 2, (0, 0)])
        sums = sum(
            padded[tap * dilation :][: len(values), band : band + values.shape[1]]
            @ weights[tap, band].astype(np.float64)
            for tap in range(taps)
            for band in range(bands)
        )
        values = np.maximum(sums + biases, 0)[::frame_stride, ::band_stride] + (values if residual else 0)
    return values.reshape(len(values), -1)
