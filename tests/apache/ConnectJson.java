import java.math.BigDecimal;
import java.util.Map;
import org.apache.kafka.connect.data.*;
import org.apache.kafka.connect.json.JsonConverter;

/** Prints one key and value as Kafka Connect's converter writes them, with its defaults. */
public class ConnectJson {
    public static void main(String[] arguments) {
        Schema motor = SchemaBuilder.struct().field("rpm", Schema.OPTIONAL_INT32_SCHEMA).build();
        Schema reading = SchemaBuilder.struct()
            .field("ts", Timestamp.SCHEMA)
            .field("cost", Decimal.schema(2))
            .field("absent", Schema.OPTIONAL_FLOAT64_SCHEMA)
            .field("motor", motor)
            .build();
        Schema device = SchemaBuilder.struct().field("device", Schema.STRING_SCHEMA).build();
        print(new Struct(device).put("device", "pump-7"), true);
        print(new Struct(reading)
            .put("ts", new java.util.Date(1_800_014_400_000L))
            .put("cost", new BigDecimal("-12.34"))
            .put("motor", new Struct(motor).put("rpm", 9)), false);
    }

    static void print(Struct struct, boolean isKey) {
        JsonConverter converter = new JsonConverter();
        converter.configure(Map.of(), isKey);
        System.out.println(new String(converter.fromConnectData("pumps", struct.schema(), struct)));
    }
}
