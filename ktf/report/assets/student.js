// One student: their skills, and for one of them mastery over time and the answers that moved it.

const DATE = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });
const NOTABLE_CHANGE = 2; // points; a change of one may be mere rounding
const dateOf = (answer) => (answer.day ? DATE.format(answer.day * 86400e3) : "");

function openStudent(report, student, skill) {
  showStudent(report, student, skill);
  byId("student").focus({ preventScroll: true });
  byId("student").scrollIntoView();
}

function showStudent(report, student, skill) {
  const cells = report.cellsOf(student).sort((a, b) => isWeak(b) - isWeak(a) || a.mastery - b.mastery);
  const chosen = cells.find((cell) => cell.skill === skill) ?? cells[0];
  const practised = new Set(cells.map((cell) => cell.skill));
  const others = report.skills.filter((_, each) => !practised.has(each)).sort(byName);

  function row(cell) {
    const name = link(report.skills[cell.skill], () => {
      showStudent(report, student, cell.skill);
      byId("student").querySelector(".chosen button").focus();
    });
    const trend = svg("path", {
      class: "trend",
      d: course(
        student,
        cell,
        stretchesOf(report, student, cell),
        (x) => 1 + 78 * x,
        (y) => 23 - 0.22 * y,
      ),
    });
    const spark = svg("svg", { class: "spark", viewBox: "0 0 80 24", "aria-hidden": "true" }, trend);
    const right = numberCell(`${number(cell.wins)} of ${number(cell.attempts)}`);
    return html(
      "tr",
      { class: cell === chosen && "chosen" },
      textCell(name),
      numberCell(masteryChip(cell)),
      right,
      textCell(spark),
    );
  }

  put(byId("student-name"), "Student ", named(student.name));
  put(
    byId("student-summary"),
    student.classes.length > 0 && ["Class: ", joined(student.classes.map(named)), ". "],
    `${counted(student.answers, "answer")} on ${counted(cells.length, "skill")}; weak in ${cells.filter(isWeak).length || "none"}. `,
    cells.length > 1 && "Choose a skill to see what its estimate rests on.",
  );
  put(
    byId("student-skills"),
    pagedTable(["Skill", "#Mastery", "#Right", "Over time"], cells, row, 12, "skills", cells.indexOf(chosen)),
  );
  put(
    byId("unpractised"),
    others.length > 0 &&
      html(
        "details",
        {},
        html("summary", {}, `Not practised: ${counted(others.length, "skill")}`),
        html("p", {}, joined(others.map(named))),
      ),
  );
  put(byId("skill-story"), chosen ? skillStory(report, student, chosen) : []);
}

// A cell's answers in the groups whose effect was measured: one answer each, except in a very large report.
function stretchesOf(report, student, cell) {
  const stretches = [];
  for (const answer of report.answersOf(cell)) {
    const start = answer.step - 1 - ((answer.step - 1) % student.stride);
    if (stretches.at(-1)?.start !== start) {
      const { before, after } = answer;
      stretches.push({
        start,
        stop: Math.min(start + student.stride, student.answers),
        before,
        after,
        change: after - before,
        answers: [],
      });
    }
    stretches.at(-1).answers.push(answer);
  }
  return stretches;
}

// The path of the estimate. `x` places a share of the student's answers, and `y` a percentage.
function course(student, cell, stretches, x, y) {
  const measured = stretches.flatMap((each) => [
    [each.start, each.before],
    [each.stop, each.after],
  ]);
  const points = [[0, cell.initial], ...measured, [student.answers, cell.mastery]];
  return `M${points.map(([step, mastery]) => `${x(step / student.answers)} ${y(mastery)}`).join("L")}`;
}

function skillStory(report, student, cell) {
  const stretches = stretchesOf(report, student, cell);
  const answers = stretches.flatMap((stretch) => stretch.answers);
  const size = (stretch) => Math.abs(stretch.change);
  const drivers = stretches
    .filter((each) => size(each) >= NOTABLE_CHANGE)
    .sort((a, b) => size(b) - size(a))
    .slice(0, 5);
  const answerRow = (answer) =>
    html(
      "tr",
      {},
      numberCell(number(answer.step)),
      textCell(dateOf(answer)),
      textCell(named(answer.item)),
      textCell(answer.correct ? "Right" : "Wrong"),
      numberCell(`${answer.before}% → ${answer.after}%`),
    );
  return [
    html("h3", {}, named(report.skills[cell.skill]), `: ${cell.mastery}%`),
    html(
      "p",
      {},
      named(student.name),
      ` would get about ${Math.round(cell.mastery / 10)} in 10 typical questions on this skill right. `,
      `So far: ${number(cell.wins)} right and ${number(cell.attempts - cell.wins)} wrong.`,
      cell.isNew
        ? " The model was not trained on this skill, so go by these answers rather than by its estimate."
        : !isJudged(cell) && " That is too few answers to be sure.",
    ),
    chart(student, cell, stretches),
    html("h3", {}, "What moved the estimate"),
    html(
      "p",
      {},
      account(cell, stretches, answers.length),
      drivers.length ? " The answers that moved it most:" : " No single answer moved it much.",
    ),
    html("ul", { class: "drivers" }, drivers.sort((a, b) => a.start - b.start).map(driver)),
    drivers.some((each) => each.change > 0 && !each.answers.some((answer) => answer.correct)) &&
      html("p", { class: "quiet" }, "A wrong answer can raise the estimate, because it counts as practice too."),
    student.stride > 1 &&
      html(
        "p",
        { class: "quiet" },
        `There are so many answers that changes were measured over ${student.stride} at a time, on any skills.`,
      ),
    html(
      "details",
      {},
      html("summary", {}, answers.length < cell.attempts ? "List the latest answers" : "List the answers"),
      pagedTable(
        ["#Answer", answers.some(dateOf) ? "Date" : "", "Question", "Result", "#Estimate"],
        answers,
        answerRow,
        10,
        "answers",
      ),
    ),
  ];
}

// From where everyone starts to the present estimate, in parts that add up.
function account(cell, stretches, listed) {
  const moved = (by) =>
    by ? `${by > 0 ? "raised" : "lowered"} it by ${counted(Math.abs(by), "point")}` : "left it as it was";
  const own = stretches.reduce((sum, each) => sum + each.change, 0);
  const [these, earlier] =
    listed < cell.attempts
      ? [`The latest ${counted(listed, "answer")}`, "Earlier answers"]
      : ["Answers", "Earlier work on other skills"];
  const [{ start, before }] = stretches;
  const since = cell.mastery - before - own;
  return [
    `Every student starts at ${cell.initial}% on this skill.`,
    start > 0 && `${earlier} ${moved(before - cell.initial)}.`,
    `${these} on this skill ${start > 0 ? "then " : ""}${moved(own)}${listed > 1 ? " overall" : ""}.`,
    since !== 0 && `Breaks and other work since then ${moved(since)}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function driver({ start, stop, before, after, change, answers }) {
  const [first] = answers;
  const wins = answers.filter((answer) => answer.correct).length;
  const what =
    answers.length > 1
      ? `Got ${wins} of ${answers.length} questions right`
      : ["Got question ", named(first.item), first.correct ? " right" : " wrong"];
  const when = [stop - start > 1 ? `among answers ${start + 1} to ${stop}` : `answer ${stop}`, dateOf(first)]
    .filter(Boolean)
    .join(", ");
  const size = html(
    "span",
    { class: `change ${change > 0 ? "up" : "down"}` },
    `${change > 0 ? "▲" : "▼"} ${Math.abs(change)}`,
  );
  return html("li", {}, size, what, ` (${when}): it ${change > 0 ? "rose" : "fell"} from ${before}% to ${after}%.`);
}

function chart(student, cell, stretches) {
  const x = (share) => 44 + 600 * share;
  const y = (mastery) => 172 - 1.6 * mastery;
  const at = (step, mastery) => `${x(step / student.answers)} ${y(mastery)}`;
  const level = (mastery) => [
    svg("path", { class: "grid", d: `M${x(0)} ${y(mastery)}H${x(1)}` }),
    svg("text", { x: x(0) - 6, y: y(mastery) + 4, "text-anchor": "end" }, `${mastery}%`),
  ];
  const ticks = new Set([0, 1, 2, 3, 4].map((quarter) => Math.round((student.answers * quarter) / 4)));
  const tick = (step) => svg("text", { x: x(step / student.answers), y: 188, "text-anchor": "middle" }, number(step));
  const symbol = (correct, cx, cy, ...inside) =>
    correct
      ? svg("circle", { class: "right", cx, cy, r: 4.5 }, inside)
      : svg("path", { class: "wrong", d: `M${cx - 4} ${cy - 4}l8 8m0 -8l-8 8` }, inside);
  const marks = ({ start, stop, before, change, answers }) =>
    answers.map((answer) =>
      symbol(
        answer.correct,
        x(answer.step / student.answers),
        y(before + (change * (answer.step - start)) / (stop - start)),
        svg("title", {}, `${answer.item} ${dateOf(answer)}`),
      ),
    );
  return svg(
    "svg",
    { id: "over-time", viewBox: "0 0 664 214", role: "img", "aria-label": "Mastery over time" },
    [0, 25, 50, 75, 100].map(level),
    [...ticks].map(tick),
    svg("text", { x: x(0), y: 208 }, "Answers given (dotted: while working on other skills)"),
    [
      ["right answer", 450],
      ["wrong answer", 560],
    ].map(([label, left], i) => [symbol(i === 0, left, 204), svg("text", { x: left + 10, y: 208 }, label)]),
    svg("path", { class: "trend between", d: course(student, cell, stretches, x, y) }),
    svg("path", {
      class: "trend",
      d: stretches.map((each) => `M${at(each.start, each.before)}L${at(each.stop, each.after)}`).join(""),
    }),
    stretches.map(marks),
  );
}
