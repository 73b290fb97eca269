// The class: who and what needs attention, and the heat map.

function showOverview(report) {
  let standing;
  const drawMap = () => showHeatMap(report, standing);

  function chooseClass() {
    const group = report.classes[byId("class")?.value];
    standing = standingOf(report, group ? group.students : report.students);
    showAttention(report, standing, drawMap);
    drawMap();
    showStudent(report, standing.students[0].student);
  }

  report.classes.forEach((group, i) => byId("class").append(html("option", { value: i }, group.name)));
  byId("class")?.addEventListener("change", chooseClass);
  for (const id of ["find-student", "find-skill", "order"]) byId(id).addEventListener("input", drawMap);
  chooseClass();
}

// Students and skills with their counts of weak cells, weakest first. Those without answers come last.
function standingOf(report, members) {
  const blank = (name) => ({ name, practised: 0, judged: 0, weak: 0, total: 0 });
  const skills = report.skills.map((name, skill) => ({ ...blank(name), skill }));
  const students = members.map((student) => {
    const own = { ...blank(student.name), student };
    for (const cell of report.cellsOf(student)) {
      for (const tally of [own, skills[cell.skill]]) {
        tally.practised += 1;
        tally.judged += isJudged(cell);
        tally.weak += isWeak(cell);
        tally.total += cell.mastery;
      }
    }
    return own;
  });
  const mean = (tally) => (tally.practised ? tally.total / tally.practised : 101);
  const byNeed = (a, b) => b.weak - a.weak || mean(a) - mean(b) || byName(a.name, b.name);
  return { students: students.sort(byNeed), skills: skills.sort(byNeed) };
}

function showAttention(report, standing, drawMap) {
  const [students, skills] = [standing.students, standing.skills].map((all) => all.filter((each) => each.weak));
  const share = (tally) => numberCell(`${number(tally.weak)} of ${number(tally.judged)}`);

  function studentRow(tally) {
    const weakest = report
      .cellsOf(tally.student)
      .filter(isWeak)
      .sort((a, b) => a.mastery - b.mastery)
      .slice(0, 2);
    const skillLink = (cell) => [
      link(report.skills[cell.skill], () => openStudent(report, tally.student, cell.skill)),
      ` (${cell.mastery}%)`,
    ];
    const name = link(tally.name, () => openStudent(report, tally.student));
    return html("tr", {}, textCell(name), share(tally), textCell(joined(weakest.map(skillLink))));
  }

  function skillRow(tally) {
    const showWho = () => {
      byId("find-skill").value = tally.name;
      byId("find-student").value = "";
      byId("order").value = "need";
      drawMap();
      byId("overview").scrollIntoView();
    };
    return html(
      "tr",
      {},
      textCell(link(tally.name, showWho)),
      share(tally),
      numberCell(`${Math.round(tally.total / tally.practised)}%`),
    );
  }

  const meaning = `under ${WEAK_BELOW}% after ${ENOUGH_ANSWERS} or more answers`;
  const anyJudged = standing.students.some((tally) => tally.judged);
  put(
    byId("students-summary"),
    anyJudged
      ? `Weak in at least one skill (${meaning}): ${number(students.length)} of ${counted(standing.students.length, "student")}.`
      : `It is too early to say: nobody has given ${ENOUGH_ANSWERS} answers on a skill that the model knows.`,
  );
  put(
    byId("skills-summary"),
    skills.length ? "Those with the most weak students come first. Choose one to see who." : "None.",
  );
  put(byId("weak-students"), pagedTable(["Student", "#Weak skills", "Weakest"], students, studentRow, 5, "students"));
  put(byId("weak-skills"), pagedTable(["Skill", "#Weak students", "#Average mastery"], skills, skillRow, 5, "skills"));
}

// Those whose names hold the text that was typed, ignoring case and accents. An exact match comes first.
function found(tallies, typed) {
  const plain = (text) =>
    text
      .normalize("NFKD")
      .replace(/[\u0300-\u036f]/g, "")
      .toLowerCase()
      .trim();
  const wanted = plain(typed);
  const matches = tallies.filter((tally) => plain(tally.name).includes(wanted));
  if (byId("order").value === "name") matches.sort((a, b) => byName(a.name, b.name));
  return wanted ? matches.sort((a, b) => (plain(b.name) === wanted) - (plain(a.name) === wanted)) : matches;
}

function showHeatMap(report, standing) {
  const students = found(standing.students, byId("find-student").value);
  const skills = found(standing.skills, byId("find-skill").value);
  if (!students.length || !skills.length) {
    put(byId("heatmap"), html("p", {}, `No ${students.length ? "skill" : "student"} matches.`));
    return;
  }
  if (byId("find-skill").value && !byId("find-student").value && byId("order").value === "need") {
    const rank = (cell) => (cell ? cell.mastery - 100 * isWeak(cell) : 101);
    const ranks = new Map(
      students.map((row) => [row, rank(report.cellsOf(row.student).find((cell) => cell.skill === skills[0].skill))]),
    );
    students.sort((a, b) => ranks.get(a) - ranks.get(b));
  }

  function row({ student }) {
    const cells = new Map(report.cellsOf(student).map((cell) => [cell.skill, cell]));
    const square = ({ skill, name }) => {
      const cell = cells.get(skill);
      const facts = cell
        ? `${cell.mastery}%, with ${cell.wins} of ${counted(cell.attempts, "answer")} right`
        : "not practised";
      const title = `${student.name}, ${name}: ${facts}`;
      return cell
        ? masteryChip(cell, "button", { title, click: () => openStudent(report, student, skill) })
        : html("span", { class: "cell unpractised", role: "img", title });
    };
    const name = html(
      "th",
      { scope: "row" },
      link(student.name, () => openStudent(report, student)),
    );
    return html(
      "tr",
      {},
      name,
      columns.shown().map((skill) => textCell(square(skill))),
    );
  }

  function draw() {
    const headings = columns.shown().map(({ name }) => html("th", { scope: "col", title: name }, named(name)));
    put(table, html("thead", {}, html("tr", {}, textCell(), headings)), html("tbody", {}, rows.shown().map(row)));
  }

  const table = html("table", { class: "map" });
  const [rows, columns] = [pager(students, 25, "students", draw), pager(skills, 25, "skills", draw)];
  draw();
  put(
    byId("heatmap"),
    html("div", { class: "scroll" }, table),
    html("div", { class: "controls" }, rows.node, columns.node),
  );
}
