<?xml version="1.0" encoding="UTF-8"?>
{%- macro totals(tally) -%}
tests="{{ tally.tests }}" failures="{{ tally.failures }}" errors="{{ tally.errors }}" skipped="{{ tally.skipped }}"
{%- endmacro %}
<testsuites name="{{ project }}" {{ totals(tally) }} time="{{ time }}">
  <testsuite name="{{ project }}" {{ totals(tally) }} time="{{ time }}" timestamp="{{ timestamp }}">
    <properties>
      <property name="runId" value="{{ text::line(run.run_id) }}"/>
      <property name="exitCode" value="{{ run.exit_code }}"/>
      <property name="resumed" value="{{ run.tests.resumed }}"/>
      <property name="omittedCases" value="{{ run.tests.omitted_cases }}"/>
    </properties>
    {%- for case in self.cases() %}
    <testcase classname="{{ case.class }}" name="{{ case.name }}" time="{{ case.time }}"
      {%- if let Some(file) = case.file %} file="{{ file }}"{% endif %}>
      {%- if let Some(mark) = case.mark %}
      <{{ mark.element.name() }} message="{{ mark.message }}">{{ mark.detail }}</{{ mark.element.name() }}>
      {%- endif %}
      {%- if !case.output.is_empty() %}
      <system-out>{{ case.output }}</system-out>
      {%- endif -%}
    </testcase>
    {%- endfor %}
  </testsuite>
</testsuites>
