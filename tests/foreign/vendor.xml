<?xml version="1.0" encoding="UTF-8"?>
<fmiModelDescription fmiVersion="2.0" modelName="Vendor" guid="{1}" variableNamingConvention="structured">
  <CoSimulation modelIdentifier="Vendor" canBeInstantiatedOnlyOncePerProcess="true"/>
  <UnitDefinitions>
    <Unit name="thou"><BaseUnit m="1" factor="0.0000254"/></Unit>
    <Unit name="K"><BaseUnit K="1"/></Unit>
  </UnitDefinitions>
  <TypeDefinitions><SimpleType name="Temperature"><Real unit="K"/></SimpleType></TypeDefinitions>
  <ModelVariables>
    <ScalarVariable name="u" valueReference="0" causality="input"><Real start="0"/></ScalarVariable>
    <ScalarVariable name="y" valueReference="1" causality="output"><Real/></ScalarVariable>
    <ScalarVariable name="body.arm[2].travel" valueReference="1" causality="output"><Real unit="thou"/></ScalarVariable>
    <ScalarVariable name="odd, name" valueReference="3" causality="output"><Real unit="undefined"/></ScalarVariable>
    <ScalarVariable name="temperature" valueReference="3" causality="output"><Real declaredType="Temperature"/></ScalarVariable>
    <ScalarVariable name="fault" valueReference="2" causality="parameter" variability="fixed"><Real start="0"/></ScalarVariable>
    <ScalarVariable name="gain" valueReference="4" causality="parameter" variability="tunable"><Real start="1"/></ScalarVariable>
  </ModelVariables>
  <ModelStructure>
    <Outputs><Unknown index="2"/><Unknown index="3"/><Unknown index="4"/><Unknown index="5"/></Outputs>
  </ModelStructure>
</fmiModelDescription>
