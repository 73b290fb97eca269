"""Each model for one student, written straight from its equations, one answer at a time."""

import numpy as np
from scipy.special import expit, logit, softmax


def dense(layer, x):
    return x @ layer.kernel.numpy() + (layer.bias.numpy() if layer.use_bias else 0)


def relu(x):
    return np.maximum(x, 0)


def norm(layer, x):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-5) * layer.scale.numpy() + layer.offset.numpy()


def embed(layer, answer):
    if layer.items is not None:
        return layer.items.numpy()[answer.item]
    return layer.skills.numpy()[answer.skills].mean(axis=0)


def interaction(layer, answer):
    return (embed(layer, answer) + layer.results.numpy()).reshape(2, -1)[answer.correct]


def output(layer, state, answer):
    shared = layer.shared.numpy()
    return state @ (embed(layer.own_weights, answer) + shared[:-1]) + embed(layer.own_bias, answer)[0] + shared[-1]


def lstm_states(model, inputs):
    states, cell = [np.zeros(model.lstm.units)], 0
    kernel, recurrent, bias = (weight.numpy() for weight in model.lstm.weights)
    for x in inputs:
        i, f, g, o = np.split(x @ kernel + states[-1] @ recurrent + bias, 4)
        cell = expit(f) * cell + expit(i) * np.tanh(g)
        states.append(expit(o) * np.tanh(cell))
    return states


def dkt(model, answers):
    states = lstm_states(model, [interaction(model.interactions, answer) for answer in answers])
    return [output(model.readout, state, answer) for state, answer in zip(states, answers, strict=False)]


def dkt_plus_penalty(model, answers):
    states, config = lstm_states(model, [interaction(model.interactions, answer) for answer in answers]), model.config
    current = [output(model.readout, state, answer) for state, answer in zip(states[1:], answers, strict=True)]
    loss = -sum(np.log(expit(z if answer.correct else -z)) for z, answer in zip(current, answers, strict=True))
    exercises = {tuple(answer.skills): answer for answer in answers}.values()
    swings = np.diff([[expit(output(model.readout, state, each)) for each in exercises] for state in states], axis=0)
    waviness = config.waviness_l1 * np.abs(swings).sum() + config.waviness_l2 * (swings**2).sum()
    return config.current * loss + waviness / len(exercises)


def dkt_dsc(model, answers):
    centres, segment, inputs = model.features.centres.numpy().T, model.config.segment, []
    for t, answer in enumerate(answers):
        past = answers[: t // segment * segment]
        results = [[2 * a.correct - 1 for a in past if skill in a.skills] for skill in range(centres.shape[1])]
        profile = np.array([np.mean(each) if each else 0 for each in results])
        cluster = 1 + np.linalg.norm(centres - profile, axis=1).argmin() if past else 0
        inputs.append(np.concatenate([interaction(model.interactions, answer), np.eye(len(centres) + 1)[cluster]]))
    return [output(model.readout, state, a) for state, a in zip(lstm_states(model, inputs), answers, strict=False)]


def dkvmn(model, answers):
    memory, logits = model.first_values.numpy(), []
    for answer in answers:
        key, value = embed(model.exercises, answer), interaction(model.interactions, answer)
        w = softmax(dense(model.keys, key))
        logits.append(
            dense(model.readout, np.tanh(dense(model.from_read, w @ memory) + dense(model.from_exercise, key)))[0]
        )
        memory = memory * (1 - np.outer(w, expit(dense(model.erase, value)))) + np.outer(
            w, np.tanh(dense(model.add, value))
        )
    return logits


def attend(layer, query, keys, values, distances=None):
    """One query over the keys that it may see."""
    if not keys:
        return np.zeros(layer.size)
    heads = []
    q = np.split(dense(layer.to_query, query), layer.heads)
    k = np.split(dense(layer.to_key or layer.to_query, np.array(keys)), layer.heads, axis=1)
    v = np.split(dense(layer.to_value, np.array(values)), layer.heads, axis=1)
    for head in range(layer.heads):
        if layer.max_distance:
            back = np.minimum(distances, layer.max_distance) - 1
            k[head], v[head] = (
                k[head] + layer.distance_keys.numpy()[back],
                v[head] + layer.distance_values.numpy()[back],
            )
        scores = k[head] @ q[head] / np.sqrt(len(q[head]))
        if hasattr(layer, "fading"):
            between = [softmax(scores)[j + 1 :].sum() for j in range(len(scores))]
            scores *= np.exp(-np.log1p(np.exp(layer.fading.numpy()[head, 0, 0])) * np.sqrt(between * distances))
        heads.append(softmax(scores) @ v[head])
    return np.concatenate(heads)


def block(layer, query, keys, values, distances=None):
    state = norm(layer.first_norm, query + dense(layer.mix, attend(layer.attention, query, keys, values, distances)))
    return (
        norm(layer.second_norm, state + dense(layer.project, relu(dense(layer.hidden, state))))
        if layer.feed_forward
        else state
    )


def sakt(model, answers):
    history = [interaction(model.interactions, a) + model.positions.numpy()[t] for t, a in enumerate(answers)]
    states = [
        block(model.blocks[0], embed(model.exercises, a), history[:t], history[:t]) for t, a in enumerate(answers)
    ]
    return dense(model.readout, np.array(states))[:, 0]


def sakt_item(model, answers):
    x = [np.concatenate([embed(model.items, a), embed(model.skills, a)]) for a in answers]
    history = [
        relu(dense(model.interactions, np.concatenate([e * a.correct, e * (1 - a.correct)])))
        for e, a in zip(x, answers, strict=True)
    ]
    states = [attend(model.blocks[0], x[t], history[:t], history[:t], t - np.arange(t)) for t in range(len(x))]
    return dense(model.readout, np.array(states))[:, 0]


def akt(model, answers):
    difficulty = [embed(model.difficulties, a)[0] for a in answers]
    x, y, steps = [], [], range(len(answers))
    for a, mu in zip(answers, difficulty, strict=True):
        x.append(
            embed(model.exercises, a) + mu * (embed(model.question_variations, a) + model.shared_variation.numpy())
        )
        y.append(x[-1] + model.results.numpy()[a.correct] + mu * interaction(model.variations, a))
    y = [block(model.interaction_encoder[0], y[t], y[: t + 1], y[: t + 1], t - np.arange(t + 1)) for t in steps]
    q = [block(model.question_encoder[0], x[t], x[: t + 1], x[: t + 1], t - np.arange(t + 1)) for t in steps]
    h = [block(model.retriever[0], q[t], q[:t], y[:t], t - np.arange(t)) for t in steps]
    return dense(model.readout, relu(dense(model.second, relu(dense(model.first, np.hstack([h, x]))))))[:, 0]


def convolve(layer, inputs, t):
    taps = [inputs[t - k * layer.dilation] if t >= k * layer.dilation else 0 * inputs[0] for k in range(layer.taps)]
    return dense(layer.dense, np.concatenate(taps))


def temporal(model, answers, states):
    for layer in model.blocks:
        skipped = [x if len(x) == layer.size else dense(layer.skip, x) for x in states]
        states = [
            skipped[t] + relu(norm(layer.norm, convolve(layer.convolution, states, t))) for t in range(len(states))
        ]
    return [0] + [state @ embed(model.exercises, a) for state, a in zip(states, answers[1:], strict=False)]


def tckt(model, answers):
    return temporal(model, answers, [interaction(model.interactions, a) for a in answers])


def atckt(model, answers):
    e = np.array([embed(model.exercises, a) for a in answers])
    x = np.hstack([e, [[a.correct] * e.shape[1] for a in answers]])
    scores = dense(model.similar.to_query, e) @ dense(model.similar.to_key, e).T / np.sqrt(e.shape[1])
    averages = [softmax(scores[t, :t]) @ x[:t] if t else 0 * x[0] for t in range(len(x))]
    return temporal(model, answers, list(np.hstack([x, averages])))


def counts(past, matches):
    """log(1 + attempts) and log(1 + wins)."""
    return np.log1p([sum(map(matches, past)), sum(a.correct for a in past if matches(a))])


def on_skills(past, answer):
    return np.array([counts(past, lambda a, skill=skill: skill in a.skills) for skill in answer.skills])


def ckt(model, answers):
    def glu(x):
        return x[: len(x) // 2] * expit(x[len(x) // 2 :])

    e = np.array([embed(model.exercises, a) for a in answers])
    right = np.array([[a.correct] for a in answers])
    x, unit = np.hstack([e * right, e * (1 - right)]), e / np.linalg.norm(e, axis=1, keepdims=True)
    states, accuracies = [], []
    for t, answer in enumerate(answers):
        records = (on_skills(answers[:t], answer).mean(axis=0), counts(answers[:t], lambda a: True))
        accuracies.append([value for attempts, wins in records for value in (wins - attempts, attempts / 4)])
        similar = softmax(unit[:t] @ unit[t]) @ x[:t] if t else 0 * x[0]
        states.append(glu(dense(model.gate, np.concatenate([x[t], similar, accuracies[t], 2 * right[t] - 1]))))
    for layer in model.blocks:
        states = [state + glu(convolve(layer, states, t)) for t, state in enumerate(states)]
    return (
        np.append(0, (np.array(states[:-1]) * e[1:]).sum(axis=1))
        + dense(model.readout, np.hstack([e, accuracies]))[:, 0]
    )


def gkt(model, answers):
    def linear(name, x):
        biases = model.update.biases
        return x @ model.update.kernels[name].numpy() + (biases[name].numpy() if name in biases else 0)

    nodes, logits = np.zeros((model.count, model.config.size)), []
    for answer in answers:
        x, source, messages = interaction(model.interactions, answer), nodes[answer.skills].mean(axis=0), {}
        logits.append(output(model.readout, source, answer))
        strength = np.zeros(model.count)
        for skill in answer.skills:
            np.maximum.at(strength, model.neighbours.numpy()[skill], model.strengths.numpy()[skill])
        for k in np.flatnonzero(strength):
            parts = {
                "near_state": nodes[k],
                "near_source": source,
                "near_answer": x,
                "near_node": model.exercises.skills.numpy()[k],
            }
            messages[k] = strength[k] * linear("near_out", relu(sum(linear(*part) for part in parts.items())))
        for k in answer.skills:
            messages[k] = linear("self_out", relu(linear("self_state", nodes[k]) + linear("self_answer", x)))
        for k, message in messages.items():
            erase, add = np.split(linear("erase_add", message), 2)
            new = np.split(linear("gru_message", message - expit(erase) * message + np.tanh(add)), 3)
            old = np.split(linear("gru_state", nodes[k]), 3)
            reset, update = expit(new[0] + old[0]), expit(new[1] + old[1])
            nodes[k] = (1 - update) * nodes[k] + update * np.tanh(new[2] + reset * old[2])
    return logits


def bkt(model, answers):
    prior, learn, forget, guess, slip = model.values.numpy().T.astype(float)
    known, logits = prior.copy(), []
    for answer in answers:
        chance = known * (1 - slip) + (1 - known) * guess
        logits.append(logit(chance[answer.skills]).mean())
        given = known * (1 - slip) / chance if answer.correct else known * slip / (1 - chance)
        known[answer.skills] = (given * (1 - forget) + (1 - given) * learn)[answer.skills]
    return logits


def ktm(model, answers):
    logits, (bias, any_win, any_fail) = [], model.shared.numpy()
    for t, answer in enumerate(answers):
        features, shared = [model.items.numpy()[answer.item]], bias
        for skill in answer.skills:
            wins, fails = (np.log1p(sum(skill in a.skills and a.correct == r for a in answers[:t])) for r in (1, 0))
            features += [
                model.skills.numpy()[skill],
                wins * model.wins.numpy()[skill],
                fails * model.fails.numpy()[skill],
            ]
            shared += any_win * wins + any_fail * fails
        pairs = sum(features[i][1:] @ features[j][1:] for i in range(len(features)) for j in range(i))
        logits.append(shared + sum(feature[0] for feature in features) + pairs)
    return logits


def best_lr(model, answers):
    shared, by_skill, by_item = np.split(model.coefficients.numpy(), [7, 7 + 3 * model.vocabulary.skill_count])
    logits = []
    for t, answer in enumerate(answers):
        past, skills = answers[:t], on_skills(answers[:t], answer)
        overall, item = counts(past, lambda a: True), counts(past, lambda a, answer=answer: a.item == answer.item)
        own = (by_skill.reshape(-1, 3)[answer.skills] * np.insert(skills, 0, 1, axis=1)).sum()
        logits.append(shared @ [1, *overall, *item, *skills.sum(axis=0)] + own + by_item[answer.item])
    return logits


def expected_logits(features, answers):
    """The item response model inside `hybrid`, with an ability overall and one for each skill."""

    def ability(earlier, precision):
        chances = expit([logit for _, logit in earlier])
        return (sum(right for right, _ in earlier) - chances.sum()) / (precision + (chances * (1 - chances)).sum())

    overall, by_skill, logits = [], [], []
    for t, answer in enumerate(answers):
        retry = int(t > 0 and answers[t - 1].item == answer.item)
        ease = features.item_profiles.numpy()[answer.item, retry]
        ease += features.skill_ease.numpy()[answer.skills, retry].mean()
        general = ease + ability(overall, 1.5)
        own = [ability([pair for skills, pair in by_skill if skill in skills], 2.0) for skill in answer.skills]
        logits.append((general + np.mean(own), ease))
        overall.append((answer.correct, ease))
        by_skill.append((answer.skills, (answer.correct, general)))
    return np.array(logits).T


def recalled(memory, vectors, outcomes, details):
    shares = [softmax(6 * dense(memory.keys, e)) for e in vectors]
    written = [np.array([1, *o, *np.tanh(dense(memory.values, u))]) for o, u in zip(outcomes, details, strict=True)]

    def mean(t, decay):
        total = sum((decay ** (t - 1 - s) * (shares[t] @ shares[s]) * written[s] for s in range(t)), np.zeros(16))
        return total / (1 + total[0])

    return np.array([np.concatenate([mean(t, 0.99), mean(t, 0.85)]) for t in range(len(vectors))])


def corrected(network, logits, vectors, context, outcomes):
    inputs = np.hstack([vectors, vectors * outcomes[:, :1], context, outcomes])
    hidden = np.array(lstm_states(network, inputs)[:-1])
    if network.concepts:
        context = np.hstack([context, recalled(network.concepts, vectors, outcomes, inputs)])
    question = np.hstack([vectors, context])
    joined = np.hstack([question, hidden * dense(network.probe, question)])
    mixed = relu(dense(network.from_state, hidden) + dense(network.from_question, joined))
    return logits + (dense(network.linear, context) + dense(network.readout, mixed))[:, 0]


def hybrid(model, answers):
    expected, ease = expected_logits(model.features, answers)
    right, context, outcome = (np.array([vars(a)[name] for a in answers]) for name in ("correct", "context", "outcome"))
    first, second = np.hsplit(np.array([embed(model.skills, answer) for answer in answers]), 2)
    outcomes = [np.column_stack([2 * (right - expit(z)), 2 * right - 1, outcome[:, 2:]]) for z in (expected, ease)]
    counting = corrected(model.networks[0], expected, first, context, outcomes[0])
    return (counting + corrected(model.networks[1], ease, second, ease[:, None], outcomes[1])) / 2
