<?xml version="1.0"?>
<opencv_storage>
  <cascade type_id="opencv-cascade-classifier">
    <stageType>BOOST</stageType>
    <featureType>HAAR</featureType>
    <height>24</height>
    <width>24</width>
    <stageParams>
      <maxWeakCount>3</maxWeakCount>
    </stageParams>
    <featureParams>
      <maxCatCount>0</maxCatCount>
    </featureParams>
    <haarcadeThreshold>0.5</haarcadeThreshold>
    <stageNum>4</stageNum>
    <stages>
      <_>
        <maxWeakCount>2</maxWeakCount>
        <stageThreshold>-0.9213699</stageThreshold>
        <weakClassifiers>
          <_>
            <internalNodes>0 -1 0 -0.017305553</internalNodes>
            <leafValues>0.9284552 -0.9247513</leafValues>
          </_>
          <_>
            <internalNodes>0 -1 1 -0.038488105</internalNodes>
            <leafValues>0.90036684 -0.89360416</leafValues>
          </_>
        </weakClassifiers>
      </_>
      <_>
        <maxWeakCount>2</maxWeakCount>
        <stageThreshold>-0.8256271</stageThreshold>
        <weakClassifiers>
          <_>
            <internalNodes>0 -1 2 0.05154398</internalNodes>
            <leafValues>-0.87453026 0.8630077</leafValues>
          </_>
          <_>
            <internalNodes>0 -1 3 0.0059427246</internalNodes>
            <leafValues>-0.7945452 0.8923515</leafValues>
          </_>
        </weakClassifiers>
      </_>
      <_>
        <maxWeakCount>3</maxWeakCount>
        <stageThreshold>-1.7862523</stageThreshold>
        <weakClassifiers>
          <_>
            <internalNodes>0 -1 4 -0.104854114</internalNodes>
            <leafValues>0.79895955 -0.91923326</leafValues>
          </_>
          <_>
            <internalNodes>0 -1 5 0.014491834</internalNodes>
            <leafValues>-0.79006994 0.84188664</leafValues>
          </_>
          <_>
            <internalNodes>0 -1 6 0.059618913</internalNodes>
            <leafValues>-0.88720137 0.73330325</leafValues>
          </_>
        </weakClassifiers>
      </_>
      <_>
        <maxWeakCount>2</maxWeakCount>
        <stageThreshold>-1.0052229</stageThreshold>
        <weakClassifiers>
          <_>
            <internalNodes>0 -1 7 -0.011942126</internalNodes>
            <leafValues>0.7619735 -0.8568889</leafValues>
          </_>
          <_>
            <internalNodes>0 -1 8 0.04113227</internalNodes>
            <leafValues>-0.9237051 0.627037</leafValues>
          </_>
        </weakClassifiers>
      </_>
    </stages>
    <features>
      <_>
        <rects>
          <_>10 15 4 4 -1.0</_>
          <_>10 17 4 2 2.0</_>
        </rects>
        <tilted>0</tilted>
      </_>
      <_>
        <rects>
          <_>2 4 16 6 -1.0</_>
          <_>2 6 16 2 3.0</_>
        </rects>
        <tilted>0</tilted>
      </_>
      <_>
        <rects>
          <_>7 3 9 7 -1.0</_>
          <_>10 3 3 7 3.0</_>
        </rects>
        <tilted>0</tilted>
      </_>
      <_>
        <rects>
          <_>5 20 15 3 -1.0</_>
          <_>5 21 15 1 3.0</_>
        </rects>
        <tilted>0</tilted>
      </_>
      <_>
        <rects>
          <_>3 14 18 6 -1.0</_>
          <_>9 14 6 6 3.0</_>
        </rects>
        <tilted>0</tilted>
      </_>
      <_>
        <rects>
          <_>17 5 6 4 -1.0</_>
          <_>19 5 2 4 3.0</_>
        </rects>
        <tilted>0</tilted>
      </_>
      <_>
        <rects>
          <_>1 18 14 6 -1.0</_>
          <_>1 18 7 3 2.0</_>
          <_>8 21 7 3 2.0</_>
        </rects>
        <tilted>0</tilted>
      </_>
      <_>
        <rects>
          <_>3 2 4 6 -1.0</_>
          <_>3 2 2 3 2.0</_>
          <_>5 5 2 3 2.0</_>
        </rects>
        <tilted>0</tilted>
      </_>
      <_>
        <rects>
          <_>8 11 6 9 -1.0</_>
          <_>8 14 6 3 3.0</_>
        </rects>
        <tilted>0</tilted>
      </_>
    </features>
  </cascade>
</opencv_storage>
