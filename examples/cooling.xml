<?xml version="1.0" encoding="UTF-8"?>
<!-- A made-up cooling system. Its rates are per hour: load it with a mission time, such as 720. -->
<opsa-mef>
  <define-fault-tree name="Cooling">
    <define-gate name="Overheats">
      <label>The machine overheats</label>
      <or><gate name="NoFlow"/><gate name="TooFewFans"/></or>
    </define-gate>
    <define-gate name="NoFlow">
      <or>
        <basic-event name="Pipe"/>
        <and><gate name="LineA"/><gate name="LineB"/></and>
      </or>
    </define-gate>
    <define-gate name="LineA">
      <or><basic-event name="PumpA"/><gate name="NoPower"/></or>
    </define-gate>
    <define-gate name="LineB">
      <or><basic-event name="PumpB"/><gate name="NoPower"/><house-event name="Servicing"/></or>
    </define-gate>
    <define-gate name="NoPower">
      <and><basic-event name="Mains"/><basic-event name="Generator"/></and>
    </define-gate>
    <define-gate name="TooFewFans">
      <atleast min="2">
        <basic-event name="Fan1"/><basic-event name="Fan2"/><basic-event name="Fan3"/>
      </atleast>
    </define-gate>
  </define-fault-tree>
  <model-data>
    <define-house-event name="Servicing">
      <label>Pump B is being serviced</label>
      <constant value="false"/>
    </define-house-event>
    <define-parameter name="PumpRate" unit="hours-1"><float value="1e-4"/></define-parameter>
    <define-parameter name="PumpFailure">
      <exponential><parameter name="PumpRate"/><system-mission-time/></exponential>
    </define-parameter>
    <define-parameter name="FanFailure">
      <exponential><float value="4e-5"/><system-mission-time/></exponential>
    </define-parameter>
    <define-basic-event name="Pipe">
      <label>The pipe is blocked</label>
      <float value="0.002"/>
    </define-basic-event>
    <define-basic-event name="PumpA"><parameter name="PumpFailure"/></define-basic-event>
    <define-basic-event name="PumpB"><parameter name="PumpFailure"/></define-basic-event>
    <define-basic-event name="Mains"><float value="0.02"/></define-basic-event>
    <define-basic-event name="Generator"><float value="0.05"/></define-basic-event>
    <define-basic-event name="Fan1"><parameter name="FanFailure"/></define-basic-event>
    <define-basic-event name="Fan2"><parameter name="FanFailure"/></define-basic-event>
    <define-basic-event name="Fan3"><parameter name="FanFailure"/></define-basic-event>
  </model-data>
</opsa-mef>
